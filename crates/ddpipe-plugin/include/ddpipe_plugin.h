// The interface of ddpipe's plugins, for C99 and C++. docs/c-interface.md describes the messages.
// Generated from src/abi.rs and cbindgen.toml; `UPDATE_HEADER=1 cargo test --test header` rewrites it.

#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Raised when a plugin built for an earlier version would misbehave.
#define DDPIPE_ABI_VERSION 1

// Borrowed bytes. Neither side frees or keeps the other's memory.
typedef struct {
    const char *start;
    size_t len;
} DdpipeBytes;

// Writes a new array's contents.
typedef void (*DdpipeWriter)(void *state, char *contents, size_t len);

// What the host offers during one call. Any thread may use it until that call returns.
//
// Arguments are borrowed until the callback returns. Returned bytes belong to the host and stay
// valid until the plugin's call returns.
typedef struct {
    // The size of this struct, so that fields can be added.
    uint32_t size;
    // The first argument of each callback.
    const void *context;
    // Hands over the call's answer, `{"Ok": value}` or `{"Err": error}`. Called once.
    // `{"Ok": null}` answers with the request's argument, as `put` has left it.
    void (*reply)(const void *context, DdpipeBytes json);
    // An array's contents, aligned to 8 bytes; null if the handle is unknown.
    DdpipeBytes (*read)(const void *context, DdpipeBytes handle);
    // Copies an array's contents and returns their handle.
    DdpipeBytes (*store)(const void *context, DdpipeBytes contents);
    // Calls a model, regulariser or stopper. Takes `{"function": a port's value, "argument": value}`,
    // and returns its answer.
    DdpipeBytes (*apply)(const void *context, DdpipeBytes json);
    // Shows how many bytes of a long task, such as a download, are done.
    void (*progress)(const void *context, DdpipeBytes task, uint64_t done, uint64_t total);
    // The request's value at a JSON Pointer, as compact JSON with a NUL after it; null if there is none.
    DdpipeBytes (*get)(const void *context, DdpipeBytes pointer);
    // Replaces the request's value at a JSON Pointer and returns 0. A pointer that ends in `/-`
    // appends to a list, and returns the new item's index. A mistake returns -1, and fails the call.
    int32_t (*put)(const void *context, DdpipeBytes pointer, DdpipeBytes json);
    // Like `store`, without the copy. It calls `write` once, on this thread, with `state` and
    // `len` zero bytes to write to, aligned to 8.
    DdpipeBytes (*fill)(const void *context, size_t len, DdpipeWriter write, void *state);
} DdpipeCallbacks;

// What a plugin offers. The host may make calls from several threads at once.
typedef struct {
    // The ABI's version. The host reads nothing else until it has checked this.
    uint32_t version;
    // The size of this struct, so that fields can be added.
    uint32_t size;
    // Replies with a description of its nodes. It may use no callback but `reply`.
    void (*describe)(const DdpipeCallbacks *host);
    // Runs one node and replies with its result. The request is JSON, borrowed until it returns.
    void (*call)(const DdpipeCallbacks *host, DdpipeBytes request);
} DdpipePlugin;


#ifdef __cplusplus
extern "C"
#endif
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
// Every plugin defines this. Its table must live as long as the library stays loaded.
const DdpipePlugin *ddpipe_plugin_entry(void);

// The rest is shorthand for the callbacks.

static inline DdpipeBytes ddpipe_text(const char *text) {
    DdpipeBytes bytes = {text, text ? strlen(text) : 0};
    return bytes;
}

// The caller frees the result, which is null if memory has run out.
static inline char *ddpipe_format(const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *text = length < 0 ? NULL : (char *)malloc((size_t)length + 1);
    if (text) vsnprintf(text, (size_t)length + 1, format, values);
    return text;
}

// `get`, with a pointer formatted as by printf.
static inline const char *ddpipe_get(const DdpipeCallbacks *host, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *pointer = ddpipe_format(format, values);
    va_end(values);
    const char *json = pointer ? host->get(host->context, ddpipe_text(pointer)).start : NULL;
    free(pointer);
    return json;
}

// `put`, with JSON formatted as by printf.
static inline int ddpipe_put(const DdpipeCallbacks *host, const char *pointer, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *json = ddpipe_format(format, values);
    va_end(values);
    int index = host->put(host->context, ddpipe_text(pointer), ddpipe_text(json));
    free(json);
    return index;
}

static inline void ddpipe_reply(const DdpipeCallbacks *host, const char *json) {
    host->reply(host->context, ddpipe_text(json));
}
