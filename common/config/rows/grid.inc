{"grid.size", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_CLIENTS, FIELD(grid.size),
 .fallback = "auto", RANGE(1, QD_MAX_CELLS),
 .help = "Cells along a side of the torus, or in the whole ring. `auto` is one cell for each "
         "free client, or if the master starts local clients, [what suits the data and the "
         "cores](concepts.md#when-a-grid-pays)."},
{"grid.topology", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(grid.topology),
 .fallback = "torus",
 CHOICES({"torus", QD_TORUS}, {"ring", QD_RING}),
 .help = "A square whose edges wrap round, or a closed line."},
{"grid.radius", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(grid.radius),
 .fallback = "1", RANGE(0, QD_MAX_RADIUS),
 .help = "How many steps away a neighbour may be. 0 leaves each cell on its own."},
{"grid.synchronous", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(grid.synchronous), .fallback = "true",
 .help = "Cells wait for their neighbours' previous iteration, so that a run repeats exactly. "
         "`false` takes each neighbour's latest, which suits unequal machines."},
{"grid.regions", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(grid.regions), .fallback = "auto",
 CHOICES({"auto", QD_REGIONS_AUTO}, {"clusters", QD_REGIONS_CLUSTERS},
         {"labels", QD_REGIONS_LABELS}, {"none", QD_REGIONS_NONE}),
 .help = "Gives each cell [its own region](regions.md) of the data, by clusters of similar samples "
         "or by classes. `auto` takes clusters where that measures better, and else none."},
{"grid.shared_start", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(grid.shared_start), .fallback = "auto",
 CHOICES({"auto", QD_START_AUTO}, {"race", QD_START_WITH_RACE}, {"one_gan", QD_START_WITH_ONE_GAN}),
 .help = "With regions: whether the cells first race and average their networks, or all start "
         "from one GAN. `auto` is `one_gan` for the network `residual`."},
{"grid.shared_iterations", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_CLIENTS, FIELD(grid.shared_iterations),
 .fallback = "auto", RANGE(0, 10 * MILLION), .automatic = QD_AUTO_COUNT,
 .help = "With regions: the iterations at the start in which training is on all the data. "
         "`auto` is 80% of the run for one GAN. For a race it is 30%, and lasts until a choice "
         "between the cells."},
