// A penalty in plain C. It only describes the computation, which ddpipe differentiates and compiles.
//
//   cc -shared -fPIC -I ../../../crates/ddpipe-plugin/include elastic_net.c -o elastic_net.so
#include <ddpipe_plugin.h>

#define JSON(...) #__VA_ARGS__
// Adds [operation, inputs] to the network, and gives the index by which later ones read it.
#define OPERATION(...) ddpipe_put(host, "/argument/operations/-", __VA_ARGS__)

static void describe(const DdpipeCallbacks *host) {
    ddpipe_reply(host, JSON({"Ok": {"nodes": [{
        "name": "elastic_net",
        "output": "regulariser",
        "schema": {
            "description": "The elastic net: adds strength * (mix * |w| + (1 - mix) * w^2 / 2) for each parameter w.",
            "type": "object",
            "required": ["strength"],
            "examples": [{"strength": 0.01}],
            "properties": {
                "strength": {"description": "The penalty's weight.", "type": "number", "minimum": 0},
                "mix": {"description": "1 is `l1`; 0 is `l2`.",
                        "type": "number", "minimum": 0, "maximum": 1, "default": 0.5}
            }
        }
    }]}}));
}

static int multiply(const DdpipeCallbacks *host, int a, int b) {
    return OPERATION(JSON([{"binary": "multiply"}, [%d, %d]]), a, b);
}

static int sum(const DdpipeCallbacks *host, int tensor, long elements) {
    int flat = OPERATION(JSON([{"reshape": [%ld]}, [%d]]), elements, tensor);
    int total = OPERATION(JSON([{"reduce": {"reduction": "sum", "axes": [0], "batch": false}}, [%d]]), flat);
    return OPERATION(JSON([{"reshape": []}, [%d]]), total);
}

static void call(const DdpipeCallbacks *host, DdpipeBytes request) {
    (void)request;  // `ddpipe_get` reads it for us.
    const char *stated = ddpipe_get(host, "/keys/mix"), *name, *size;
    double strength = atof(ddpipe_get(host, "/keys/strength")), mix = stated ? atof(stated) : 0.5;
    int linear = OPERATION(JSON([{"constant": %.17g}, []]), strength * mix);
    int quadratic = OPERATION(JSON([{"constant": %.17g}, []]), strength * (1 - mix) / 2);

    for (int i = 0; (name = ddpipe_get(host, "/argument/parameters/%d/name", i)); i++) {
        if (strcmp(ddpipe_get(host, "/argument/parameters/%d/trainable", i), "true") != 0) continue;
        long elements = 1;
        for (int axis = 0; (size = ddpipe_get(host, "/argument/parameters/%d/dims/%d", i, axis)); axis++)
            elements *= atol(size);
        const char *dims = ddpipe_get(host, "/argument/parameters/%d/dims", i);
        int w = OPERATION(JSON([{"parameter": {"name": %s, "dims": %s}}, []]), name, dims);
        int sizes = sum(host, OPERATION(JSON([{"unary": "abs"}, [%d]]), w), elements);
        int squares = sum(host, multiply(host, w, w), elements);
        ddpipe_put(host, "/argument/penalties/-", "%d", multiply(host, sizes, linear));
        ddpipe_put(host, "/argument/penalties/-", "%d", multiply(host, squares, quadratic));
    }
    ddpipe_reply(host, JSON({"Ok": null}));  // The network, with these additions.
}

const DdpipePlugin *ddpipe_plugin_entry(void) {
    static const DdpipePlugin plugin = {DDPIPE_ABI_VERSION, sizeof plugin, describe, call};
    return &plugin;
}
