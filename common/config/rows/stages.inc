{"stages", QD_TYPE_OWN, QD_FOR_MASTER, .codec = &qd_stages_codec,
 .help = "Phases that run in order, each going on from the networks of the one before. What a "
         "stage leaves out is as in the rest of the config. `trainer.n_iterations` becomes "
         "their sum, unless the last has no `iterations`: that one runs until "
         "`trainer.n_iterations`. `--set` of one of these keys overrules every stage."},
