// A plugin that says whatever a test defines: a DESCRIPTION, and a statement to RUN for each call.
#include <ddpipe_plugin.h>

#define JSON(...) #__VA_ARGS__
#define REPLY(...) ddpipe_reply(host, #__VA_ARGS__)
#define PUT(pointer, ...) ddpipe_put(host, "/argument/" pointer, "%s", #__VA_ARGS__)
#define NODE(name, output) "{\"name\": \"" name "\", \"output\": \"" output "\", \"schema\": {\"type\": \"object\"}}"

#ifndef NODES
#define NODES NODE("canned", "table")
#endif
#ifndef DESCRIPTION
#define DESCRIPTION "{\"Ok\": {\"nodes\": [" NODES "]}}"
#endif
#ifndef RUN
#define RUN REPLY({"Ok": {"columns": [{"name": "x", "cells": {"numbers": [42]}}]}})
#endif
#ifndef TABLE
#define TABLE DDPIPE_ABI_VERSION, sizeof plugin, describe, call
#endif
#ifndef ENTRY
#define ENTRY ddpipe_plugin_entry
#endif
#ifndef RETURNED
#define RETURNED &plugin
#endif

static void describe(const DdpipeCallbacks *host) {
    ddpipe_reply(host, DESCRIPTION);
}

static void call(const DdpipeCallbacks *host, DdpipeBytes request) {
    RUN;
}

const DdpipePlugin *ENTRY(void) {
    static const DdpipePlugin plugin = {TABLE};
    return RETURNED;
}
