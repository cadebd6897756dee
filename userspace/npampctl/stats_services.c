// SPDX-License-Identifier: MIT
/* Each service's counts and latencies, in the text format of Prometheus. */
#include "npampctl.h"
#include "refusals.h"
#include "stats.h"

#define NS_PER_SECOND	1e9

/* A metric's samples must stand together, so each gathers them in a stream of its own. */
enum { CALLS, REFUSALS, DURATION, METRICS };

static const struct {
	const char *name, *type, *help;
} metrics[METRICS] = {
	[CALLS] = { "service_calls_total", "counter", "Finished exchanges, by outcome." },
	[REFUSALS] = { "service_refusals_total", "counter", "Messages to it that were refused." },
	[DURATION] = { "service_duration_seconds", "histogram", "The time to an outcome." },
};

void describe_metric(const char *name, const char *type, const char *help)
{
	printf("# HELP npamp_%s %s\n# TYPE npamp_%s %s\n", name, help, name, type);
}

/* Writes a sample up to the end of its first label.  An interface's name can have a quote. */
static FILE *begin_sample(FILE **streams, int metric, const char *suffix, const char *service)
{
	FILE *to = streams[metric];

	fprintf(to, "npamp_%s%s{service=\"", metrics[metric].name, suffix);
	for (; *service; service++)
		fprintf(to, "%s%c", strchr("\"\\", *service) ? "\\" : "", *service);
	putc('"', to);
	return to;
}

/* Returns the count in the last bucket, which is that of all exchanges. */
static __u64 put_buckets(FILE **streams, struct nlmsghdr *reply, const char *service)
{
	struct nlattr *nest, *attrs[NPAMP_A_BUCKET_MAX + 1];
	__u64 count = 0;
	int rest;

	netlink_for_each(nest, reply, rest) {
		FILE *to;

		if (nla_type(nest) != NPAMP_A_SERVICE_BUCKET)
			continue;
		nla_parse_nested(attrs, NPAMP_A_BUCKET_MAX, nest, NULL);
		count = netlink_number(attrs[NPAMP_A_BUCKET_COUNT]);
		to = begin_sample(streams, DURATION, "_bucket", service);
		if (attrs[NPAMP_A_BUCKET_BOUND_NS])
			fprintf(to, ",le=\"%.12g\"} %llu\n",
				netlink_number(attrs[NPAMP_A_BUCKET_BOUND_NS]) / NS_PER_SECOND,
				count);
		else
			fprintf(to, ",le=\"+Inf\"} %llu\n", count);
	}
	return count;
}

static int put_service(struct nlmsghdr *reply, void *streams)
{
	static const int counts[] = {
		[NPAMP_OUTCOME_OK] = NPAMP_A_SERVICE_OK,
		[NPAMP_OUTCOME_ERROR] = NPAMP_A_SERVICE_ERROR,
		[NPAMP_OUTCOME_FAILED] = NPAMP_A_SERVICE_FAILED,
		[NPAMP_OUTCOME_CANCELLED] = NPAMP_A_SERVICE_CANCELLED,
	};
	struct nlattr *attrs[NPAMP_A_SERVICE_MAX + 1];
	char service[NPAMP_ADDRESS_SIZE];
	__u64 total;

	netlink_parse(reply, attrs);
	attr_address(attrs[NPAMP_A_SERVICE_ADDRESS], service);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		fprintf(begin_sample(streams, CALLS, "", service), ",outcome=\"%s\"} %llu\n",
			outcome_name(i), netlink_number(attrs[counts[i]]));
	fprintf(begin_sample(streams, REFUSALS, "", service), "} %llu\n",
		netlink_number(attrs[NPAMP_A_SERVICE_REFUSED]));
	total = put_buckets(streams, reply, service);
	fprintf(begin_sample(streams, DURATION, "_sum", service), "} %.9f\n",
		netlink_number(attrs[NPAMP_A_SERVICE_DURATION_NS]) / NS_PER_SECOND);
	fprintf(begin_sample(streams, DURATION, "_count", service), "} %llu\n", total);
	return 0;
}

void print_service_metrics(void)
{
	FILE *streams[METRICS];
	char *texts[METRICS];
	size_t lens[METRICS];

	for (int i = 0; i < METRICS; i++)
		streams[i] = must(open_memstream(&texts[i], &lens[i]));
	kernel_dump(NPAMP_CMD_SERVICE_GET, put_service, streams);
	for (int i = 0; i < METRICS; i++) {
		must(fclose(streams[i]) ? NULL : texts[i]);
		describe_metric(metrics[i].name, metrics[i].type, metrics[i].help);
		fputs(texts[i], stdout);
		free(texts[i]);
	}
}
