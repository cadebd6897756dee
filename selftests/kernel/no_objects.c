// SPDX-License-Identifier: MIT
/* For selftests/run: fails if the module holds an object in this namespace. */
#include "lib/control.h"

int main(void)
{
	return !no_objects();
}
