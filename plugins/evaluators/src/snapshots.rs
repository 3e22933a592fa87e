use ddpipe_plugin::prelude::*;

/// The snapshot taken after `step` steps, or else the last. None if the training had diverged by then.
pub fn moment_at<'a>(snapshots: &'a Snapshots, step: Option<u64>, host: &dyn Host) -> Result<Option<&'a Snapshot>> {
    let wanted = step.unwrap_or(u64::MAX);
    if snapshots.diverged && snapshots.moments.iter().all(|moment| moment.step < wanted) {
        return Ok(None);
    }
    match snapshots.moments.iter().min_by_key(|moment| moment.step.abs_diff(wanted)) {
        // An outline needn't have every step.
        Some(moment) if moment.step == wanted || step.is_none() || host.checking() => Ok(Some(moment)),
        Some(Snapshot { step: nearest, .. }) => {
            Err(Error::input(format!("there is no snapshot at step {wanted}; the nearest is at step {nearest}"))
                .at("step"))
        }
        None => Err(Error::input("there are no snapshots").at("snapshots")),
    }
}
