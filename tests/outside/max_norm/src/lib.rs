mod max_norm;

ddpipe_plugin::plugin!(regulariser max_norm::MaxNorm);
