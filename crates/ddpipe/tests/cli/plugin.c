/* A plugin written against version 1 of the ABI, with no help from the SDK. Later hosts must load
 * it as it is. Its node `constant` gives a table of one number. The macros let tests break it. */
#include <stdint.h>
#include <string.h>

#ifndef ENTRY
#define ENTRY ddpipe_plugin_entry
#endif
#ifndef VERSION
#define VERSION 1
#endif
#ifndef NAME
#define NAME "constant"
#endif
#ifndef CELLS
#define CELLS "[42]"
#endif

typedef struct {
    const char *start;
    size_t len;
} Bytes;

typedef struct {
    uint32_t size;
    const void *context;
    void (*reply)(const void *context, Bytes json);
} Callbacks;

typedef struct {
    uint32_t version, size;
    void (*describe)(const Callbacks *host);
    void (*call)(const Callbacks *host, Bytes request);
} Plugin;

static void reply(const Callbacks *host, const char *json) {
    host->reply(host->context, (Bytes){json, strlen(json)});
}

static void describe(const Callbacks *host) {
    reply(host, "{\"Ok\": {\"nodes\": [{\"name\": \"" NAME "\", \"output\": \"table\","
                "\"schema\": {\"type\": \"object\"}}]}}");
}

static void call(const Callbacks *host, Bytes request) {
    (void)request;
    reply(host, "{\"Ok\": {\"columns\": [{\"name\": \"x\", \"cells\": {\"numbers\": [1]}},"
                "{\"name\": \"y\", \"cells\": {\"numbers\": " CELLS "}}]}}");
}

const Plugin *ENTRY(void) {
    static const Plugin plugin = {VERSION, sizeof(Plugin), describe, call};
    return &plugin;
}
