ddpipe_plugin::bundled_plugin!();
