#pragma once

const char *qd_master_version(void);
