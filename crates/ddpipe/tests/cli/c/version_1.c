// Frozen: a plugin for version 1 of the ABI, with its own declarations. Later hosts must load it
// as it is. It has a node of most kinds, and uses every callback.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *start;
    size_t len;
} Bytes;

typedef struct {
    uint32_t size;
    const void *context;
    void (*reply)(const void *context, Bytes json);
    Bytes (*read)(const void *context, Bytes handle);
    Bytes (*store)(const void *context, Bytes contents);
    Bytes (*apply)(const void *context, Bytes json);
    void (*progress)(const void *context, Bytes task, uint64_t done, uint64_t total);
    Bytes (*get)(const void *context, Bytes pointer);
    int32_t (*put)(const void *context, Bytes pointer, Bytes json);
} Host;

typedef struct {
    uint32_t version, size;
    void (*describe)(const Host *host);
    void (*call)(const Host *host, Bytes request);
} Plugin;

#define JSON(...) #__VA_ARGS__
#define TEXT(text) ((Bytes){text, strlen(text)})
#define FORMAT(...) (snprintf(buffer, sizeof buffer, __VA_ARGS__), TEXT(buffer))
#define GET(...) host->get(host->context, FORMAT(__VA_ARGS__)).start
#define PUT(pointer, ...) host->put(host->context, TEXT("/argument/" pointer), FORMAT(__VA_ARGS__))
#define REPLY(...) host->reply(host->context, FORMAT(__VA_ARGS__))

static _Thread_local char buffer[4096];

static void describe(const Host *host) {
    REPLY(JSON({"Ok": {"nodes": [
        {"name": "v1_points", "output": "data", "schema": {"type": "object"}},
        {"name": "v1_line", "output": "model", "schema": {"type": "object"}},
        {"name": "v1_ridge", "output": "regulariser", "schema": {"type": "object", "required": ["strength"],
            "properties": {"strength": {"type": "number"}}}},
        {"name": "v1_stop", "output": "stopper", "schema": {"type": "object"}},
        {"name": "v1_report", "output": "table", "schema": {"type": "object", "properties": {
            "data": {"type": "string", "x-port": "data"}, "stopper": {"type": "string", "x-port": "stopper"}}}}
    ]}}));
}

// Two examples of y = 2x.
static void points(const Host *host) {
    const float x[] = {1, -1}, y[] = {2, -2};
    Bytes inputs = host->store(host->context, (Bytes){(const char *)x, sizeof x});
    Bytes targets = host->store(host->context, (Bytes){(const char *)y, sizeof y});
    host->progress(host->context, TEXT("making points"), 16, 16);
    char split[512];
    snprintf(split, sizeof split, JSON({
        "inputs": {"dtype": "f32", "shape": [2, 1], "handle": "%.*s"},
        "targets": {"dtype": "f32", "shape": [2, 1], "handle": "%.*s"}
    }), (int)inputs.len, inputs.start, (int)targets.len, targets.start);
    REPLY(JSON({"Ok": {"train": %s, "test": %s}}), split, split);
}

// y = wx from w = 1, as a whole network.
static void line(const Host *host) {
    REPLY(JSON({"Ok": {
        "parameters": [{"name": "w", "dims": [1], "init": {"constant": 1}, "trainable": true}],
        "operations": [
            [{"input": {"dims": [1], "batched": true}}, []],
            [{"targets": {"dims": [1], "batched": true}}, []],
            [{"parameter": {"name": "w", "dims": [1]}}, []],
            [{"binary": "multiply"}, [0, 2]]
        ],
        "input": 0, "output": 3, "targets": 1, "penalties": [], "updates": [], "about": ["a line"]
    }}));
}

// Adds strength * w^2, by editing the network.
static void ridge(const Host *host) {
    const char *strength = GET("/keys/strength");
    if (atof(strength) < 0) {
        REPLY(JSON({"Err": {"cause": "input", "message": "that would reward size", "key": "strength"}}));
        return;
    }
    int w = PUT("operations/-", JSON([{"parameter": {"name": "w", "dims": [1]}}, []]));
    int square = PUT("operations/-", JSON([{"binary": "multiply"}, [%d, %d]]), w, w);
    int sum = PUT("operations/-", JSON([{"reduce": {"reduction": "sum", "axes": [0], "batch": false}}, [%d]]), square);
    int scalar = PUT("operations/-", JSON([{"reshape": []}, [%d]]), sum);
    int factor = PUT("operations/-", JSON([{"constant": %s}, []]), strength);
    int penalty = PUT("operations/-", JSON([{"binary": "multiply"}, [%d, %d]]), scalar, factor);
    PUT("penalties", "[%d]", penalty);
    REPLY(JSON({"Ok": null}));
}

// Stops at the third row.
static void stop(const Host *host) {
    if (GET("/argument/columns/0/cells/numbers/2")) REPLY(JSON({"Ok": {"stop": 2, "report": 2}}));
    else REPLY(JSON({"Ok": {"stop": null, "report": 0}}));
}

// The data's first target, and whether the stopper ends a history of three rows.
static void report(const Host *host) {
    const char *quoted = GET("/keys/data/train/targets/handle"), *stopper = GET("/keys/stopper");
    const float *targets = (const float *)host->read(host->context, (Bytes){quoted + 1, strlen(quoted) - 2}).start;
    Bytes answer = host->apply(host->context, FORMAT(JSON({"function": %s, "argument":
        {"columns": [{"name": "epoch", "key": true, "cells": {"numbers": [1, 2, 3]}}]}}), stopper));
    int stops = strstr(FORMAT("%.*s", (int)answer.len, answer.start).start, "\"stop\":2") != NULL;
    REPLY(JSON({"Ok": {"columns": [
        {"name": "first", "cells": {"numbers": [%g]}}, {"name": "stops", "cells": {"text": ["%s"]}}
    ]}}), targets[0], stops ? "yes" : "no");
}

static void call(const Host *host, Bytes request) {
    (void)request;
    const char *kind = GET("/kind");
    if (strstr(kind, "points")) points(host);
    if (strstr(kind, "line")) line(host);
    if (strstr(kind, "ridge")) ridge(host);
    if (strstr(kind, "stop")) stop(host);
    if (strstr(kind, "report")) report(host);
}

const Plugin *ddpipe_plugin_entry(void) {
    static const Plugin plugin = {1, sizeof(Plugin), describe, call};
    return &plugin;
}
