#include "master/options.h"

#include <stdio.h>

int main(void)
{
    puts(qd_master_version());
    return 0;
}
