/* SPDX-License-Identifier: MIT */
/* What "npampctl stats --prometheus" takes from stats_services.c. */
#ifndef NPAMPCTL_STATS_H
#define NPAMPCTL_STATS_H

/* Prints the two comments that go before a metric's samples.  @name lacks "npamp_". */
void describe_metric(const char *name, const char *type, const char *help);
void print_service_metrics(void);

#endif
