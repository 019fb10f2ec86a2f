{"report.enabled", QD_TYPE_FLAG, QD_FOR_MASTER, FIELD(report.enabled), .fallback = "true",
 .help = "Keep `report.html`, the TensorBoard events and the CSVs of individuals current during "
         "the run. `master report DIR` writes them later either way."},
{"report.real_samples", QD_TYPE_FLAG, QD_FOR_MASTER, FIELD(report.real_samples),
 .fallback = "true",
 .help = "Show training data in the report, in TensorBoard and in the run folder's pictures. "
         "Turn it off for a report to share."},
