// The elastic net, noting each call as a byte of the file `calls`.
#include <ddpipe_plugin.h>

#define ddpipe_plugin_entry uncounted_entry
#include "../../../../../tests/outside/elastic_net/elastic_net.c"
#undef ddpipe_plugin_entry

static void counted_call(const DdpipeCallbacks *host, DdpipeBytes request) {
    FILE *calls = fopen("calls", "a");
    fputc('.', calls);
    fclose(calls);
    call(host, request);
}

const DdpipePlugin *ddpipe_plugin_entry(void) {
    static const DdpipePlugin plugin = {DDPIPE_ABI_VERSION, sizeof plugin, describe, counted_call};
    return &plugin;
}
