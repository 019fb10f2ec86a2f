#include "master/options.h"

const char *qd_master_version(void)
{
    return "quadrille-master " QD_VERSION;
}
