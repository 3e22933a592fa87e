#!/bin/sh
# Runs one shard, which on SIGTERM saves its trainings and exits with 130.

# Without this, a cluster that doesn't bind jobs to their cores would let a shard take them all.
export RAYON_NUM_THREADS="$SLURM_CPUS_ON_NODE"
@COMMAND@ --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX" &
shard=$!

# Slurm sends USR1 near the time limit. Each signal cuts a wait short.
signal=
trap 'signal=late waiting=yes; kill -TERM $shard' USR1
trap 'signal=cancelled waiting=yes; kill -TERM $shard' TERM
waiting=yes
while [ -n "$waiting" ]; do
    waiting=
    wait $shard
    status=$?
done

# The cap on restarts ends a shard that can never get further.
if [ "$signal $status" = "late 130" ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 100 ]; then
    exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
