#include "client/options.h"

const char *qd_client_version(void)
{
    return "quadrille-client " QD_VERSION;
}
