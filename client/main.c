#include "client/options.h"

#include <stdio.h>

int main(void)
{
    puts(qd_client_version());
    return 0;
}
