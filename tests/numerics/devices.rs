use std::sync::Arc;

use ddpipe_cpu::Cpu;
use ddpipe_gpu::{Gpu, Limits};
use ddpipe_train::backend::Backend;
use libtest_mimic::{Completion, Trial};

pub type Test = (String, Arc<dyn Fn(&dyn Backend) + Send + Sync>);

pub fn test(name: &str, body: impl Fn(&dyn Backend) + Send + Sync + 'static) -> Test {
    (name.to_owned(), Arc::new(body))
}

pub fn trial(name: &str, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

/// With no adapter, this fails in CI and is ignored elsewhere.
pub fn gpu_trial(name: &str, limits: Limits, body: impl FnOnce(&Gpu) + Send + 'static) -> Trial {
    Trial::ignorable_test(name, move || match ddpipe_gpu::adapters().first() {
        Some(adapter) => {
            body(&adapter.open(limits)?);
            Ok(Completion::Completed)
        }
        None if std::env::var_os("CI").is_some() => Err("CI must have a GPU adapter, if only a software one".into()),
        None => Ok(Completion::ignored_with("no GPU adapter; Mesa's lavapipe will do")),
    })
}

/// With no cooperative matrices, this is ignored unless `DDPIPE_TEST_MIXED` insists.
pub fn mixed_trial(name: &str, body: impl FnOnce(&Gpu) + Send + 'static) -> Trial {
    Trial::ignorable_test(format!("mixed_precision::{name}"), move || {
        let gpu = ddpipe_gpu::adapters().first().map(|adapter| adapter.open(Limits::Adapter)).transpose()?;
        match gpu.filter(Gpu::mixes_precisions) {
            Some(gpu) => {
                body(&gpu);
                Ok(Completion::Completed)
            }
            None if std::env::var_os("DDPIPE_TEST_MIXED").is_some() => Err("no cooperative matrices".into()),
            None => Ok(Completion::ignored_with("no cooperative matrices; see .ci/lavapipe")),
        }
    })
}

pub fn on_every_device((name, body): Test) -> [Trial; 3] {
    let [wide, narrow, gpu] = [(); 3].map(|()| body.clone());
    [
        trial(&format!("cpu::{name}"), move || wide(&Cpu::with_threads(2))),
        trial(&format!("cpu_narrow::{name}"), move || narrow(&Cpu::with_threads(1).without_wide_vectors())),
        gpu_trial(&format!("gpu::{name}"), Limits::Adapter, move |device| gpu(device)),
    ]
}
