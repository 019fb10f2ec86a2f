# shellcheck shell=bash
# For `source`: the manual's commands, with further arguments that make them do less work.

smaller=(--set dataloader.n_batches=2 --set master.score_sample_size=100
    --set trainer.params.score.score_sample_size=100 --set trainer.params.score.features=random)

quadrille-master() {
    case " $* " in
    *" --minutes "*) command quadrille-master "$@" "${smaller[@]}" --minutes 0.001 ;;
    *" --resume "*) command quadrille-master "$@" ;;
    " train "*) command quadrille-master "$@" "${smaller[@]}" --iterations 2 ;;
    *) command quadrille-master "$@" ;;
    esac
}

./run() {
    case $1 in
    demo) command ./run "$@" "${smaller[@]}" --iterations 2 ;;
    test) command ./run "$@" --show-only >/dev/null ;;
    *) command ./run "$@" ;;
    esac
}
