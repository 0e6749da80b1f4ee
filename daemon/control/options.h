/* manycored's command line, which overrides its settings file. */
#ifndef MC_CONTROL_OPTIONS_H
#define MC_CONTROL_OPTIONS_H

#include "config/settings.h"

struct options {
    const char *config, *socket, *backend, *plugins, *device;
    int private_fd; /* or -1 */
};

/* Gives -1 to go on, or else the exit status. */
int options_parse(int argc, char **argv, struct options *options);
int options_read_settings(const struct options *options, struct mc_settings *settings,
                          struct mc_error *err);

#endif
