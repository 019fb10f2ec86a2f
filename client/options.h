#pragma once

const char *qd_client_version(void);
