// SPDX-License-Identifier: MIT
/* npampctl identity: this host's key, and its rotation. */
#include <openssl/evp.h>

#include "config/folder.h"
#include "config/identity.h"
#include "json.h"
#include "npampctl.h"
#include "output.h"

static int print_key(EVP_PKEY *identity)
{
	char text[KEY_TEXT_SIZE];

	if (!identity)
		return EXIT_FAILURE;
	identity_format(identity, text);
	EVP_PKEY_free(identity);
	if (json_output) {
		json_begin();
		json_end(json_string(text, strlen(text)));
	} else {
		puts(text);
	}
	return 0;
}

static const char *take_no_arguments(int argc, char **argv)
{
	next_option(argc, argv, NULL);
	operands(argc, argv, 0, 0);
	return netns_name ? daemon_folder() : folder_default();
}

static int identity_show(int argc, char **argv)
{
	return print_key(identity_obtain(take_no_arguments(argc, argv), IDENTITY_FILE));
}

static int identity_next(int argc, char **argv)
{
	return print_key(identity_obtain(take_no_arguments(argc, argv),
					 IDENTITY_NEXT_FILE));
}

/* It makes no key: one that no peer has seen would lock this host out. */
static int identity_rotate(int argc, char **argv)
{
	const char *folder = take_no_arguments(argc, argv);
	EVP_PKEY *next = identity_load(folder, IDENTITY_NEXT_FILE);

	if (!next)
		die("first run \"npampctl identity next\", and add that key on each peer");
	if (!folder_rename(folder, IDENTITY_NEXT_FILE, IDENTITY_FILE))
		return print_key(next);
	EVP_PKEY_free(next);
	return EXIT_FAILURE;
}

COMMAND(identity) = {
	.name = "identity",
	.summary = "show and rotate this host's public key",
	.help =
	"Usage: npampctl identity [show]\n"
	"       npampctl identity next\n"
	"       npampctl identity rotate\n"
	"\n"
	"Prints the public key that other hosts give to \"npampctl peer add\".  The\n"
	"key is made on first use, in $NPAMP_CONFIG (/etc/npamp).\n"
	"\n"
	"  next    print the key that will follow this one, and make it if need be\n"
	"  rotate  change to that key, delete the old one, and print the new one\n"
	"\n"
	"Example, a rotation of host a that refuses no connection:\n"
	"  a# npampctl identity next\n"
	"  b# npampctl peer add a NEW-KEY\n"
	"  a# npampctl identity rotate\n"
	"  b# npampctl peer del a --key OLD-KEY\n",
	.verbs = (const struct verb[]){
		{ "show", identity_show },
		{ "next", identity_next },
		{ "rotate", identity_rotate },
		{}
	},
	.run = identity_show,
};
