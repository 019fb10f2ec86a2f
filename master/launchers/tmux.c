/* tmux: a session on this machine, with a window for each job. */
#include "master/launchers/jobs.h"

const qd_scheduler qd_tmux = {
    .title = "tmux",
    .shows_output = true,
    .index = "$1",
    /* The session ends with its last window. */
    .start = "for i in $(seq \"$first\" \"$last\"); do\n"
             "    set -- -n \"$noun-$i\" \"$folder/job.sh\" \"$i\"\n"
             "    tmux new-window -d -t \"=$name:\" \"$@\" 2>/dev/null ||\n"
             "        tmux new-session -d -s \"$name\" \"$@\" || exit\n"
             "done\n",
    .query = "tmux list-panes -s -t \"=$name:\" \\\n"
             "    -F '#{pane_start_command} #{?pane_dead,ended,running}' 2>/dev/null |\n"
             "    sed -n 's/.*job\\.sh[^ ]* //p'\n",
    .cancel = "tmux kill-session -t \"=$name\"\n",
    /* A script that was killed outright leaves its mark behind. */
    .left = "for script in $(cat \"$folder\"/*.running 2>/dev/null); do\n"
            "    ! kill -0 \"$script\" 2>/dev/null || echo \"$script\"\n"
            "done\n",
    .running = (const char *const[]){"running", NULL},
    .ended = (const char *const[]){"ended", NULL},
};
