//! The `ddpipe` command. It alone names the bundled plugins and the backends.

mod arguments;
mod devices;
mod new;
mod nodes;
mod setup;
mod verify;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use arguments::{Arguments, Choice, Command, New, StoreAction, Target};
use clap::{CommandFactory, Parser};
use ddpipe_engine::console::{self, bytes, columns, count, say, show};
use ddpipe_engine::{Batch, Ending, Machine, Pipeline, Request, Result, Shard, Store};
use ddpipe_plugin::Cause;
use devices::Hardware;

/// It reuses large blocks and asks for huge pages. Otherwise a simulation spends much of its time on page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // SAFETY: no thread has started yet.
    unsafe { setup::quieten_mesa() };
    let Arguments { command, quiet } = Arguments::parse();
    if quiet {
        console::quieten();
    }
    ExitCode::from(match execute(command) {
        Ok(Ending::Finished) => 0,
        Ok(Ending::Interrupted) => 130,
        Err(problem) => {
            console::fail(&problem);
            if problem.cause == Cause::Input { 2 } else { 1 }
        }
    })
}

fn execute(command: Command) -> Result<Ending> {
    match command {
        Command::Run { target, slurm: true, .. } => submit(target)?,
        Command::Run { target, dry_run, force, shard, .. } => {
            let (pipeline, hardware, out) = prepare(target)?;
            hardware.verify()?;
            let machine = Machine { force, ..machine(&hardware, setup::store()?)? };
            match shard {
                _ if dry_run => pipeline.dry_run(&machine)?,
                Some(shard) => return pipeline.run_shard(&machine, shard),
                None => return pipeline.run(&machine, &out),
            }
        }
        Command::Check(choice) => say(load(choice)?.check()?),
        Command::Plot(target) => {
            let (pipeline, hardware, out) = prepare(target)?;
            pipeline.plot(&machine(&hardware, setup::store()?)?, &out)?;
        }
        Command::Profile(target) => {
            let (pipeline, hardware, _) = prepare(target)?;
            pipeline.profile(&machine(&hardware, setup::store()?)?)?;
        }
        Command::New(New::Pipeline { name }) => new::pipeline(name.as_deref())?,
        Command::New(New::Plugin { name }) => new::plugin(&name, &setup::registry()?)?,
        Command::New(New::Header) => new::header()?,
        Command::Verify { plugins, device } => verify::verify(&plugins, device.as_deref())?,
        Command::Nodes { kind: Some(kind), .. } => show(nodes::describe(setup::registry()?.get(&kind)?)),
        Command::Nodes { markdown: true, .. } => show(nodes::reference(&setup::registry()?)),
        Command::Nodes { .. } => show(nodes::list(&setup::registry()?)),
        Command::Schema => show(format!("{:#}", setup::registry()?.editor_schema())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ddpipe", &mut script);
            show(String::from_utf8_lossy(&script));
        }
        Command::Devices => show(devices::list()),
        Command::Store { action } => store(action)?,
        Command::Job { batch, shard } => return job(&batch, shard),
    }
    Ok(Ending::Finished)
}

fn load(Choice { file, profile, settings }: Choice) -> Result<Pipeline> {
    let request = Request { file, profile, settings, working_folder: setup::working_folder()?, ..Request::default() };
    Pipeline::load(request, setup::registry()?, setup::data_folder()?)
}

fn prepare(Target { choice, out, device }: Target) -> Result<(Pipeline, Hardware, PathBuf)> {
    let pipeline = load(choice)?;
    let out = out.unwrap_or_else(|| pipeline.default_out());
    Ok((pipeline, Hardware::new(&device), out))
}

fn machine(devices: &Hardware, store: Store) -> Result<Machine<'_>> {
    Ok(Machine { store, devices, interrupt: setup::interrupt()?, force: false })
}

fn submit(target: Target) -> Result<()> {
    let mut device = target.device.clone();
    let (pipeline, _, out) = prepare(target)?;
    // The machine that submits says nothing of those that will train.
    if device == "auto" {
        device = if pipeline.asks_for_gpus()? { "gpu" } else { "cpu" }.to_owned();
    }
    pipeline.submit(&machine(&Hardware::new(&device), setup::store()?)?, &device, &out, None)
}

fn job(file: &Path, shard: Option<Shard>) -> Result<Ending> {
    let batch = Batch::read(file)?;
    let pipeline = Pipeline::load(batch.request.clone(), setup::registry()?, batch.data_folder.clone())?;
    let hardware = Hardware::new(&batch.device);
    let machine = machine(&hardware, Store { folder: batch.store.clone() })?;
    match shard {
        Some(shard) => pipeline.run_shard(&machine, shard),
        None => pipeline.submit(&machine, &batch.device, &batch.out, Some(&batch)).map(|()| Ending::Finished),
    }
}

fn store(action: Option<StoreAction>) -> Result<()> {
    let store = setup::store()?;
    if let Some(StoreAction::Prune { older_than, .. }) = action {
        let freed = store.prune(Duration::from_hours(24) * older_than.unwrap_or(0))?;
        say(format!("deleted {}, {}", count(freed.files, "file"), bytes(freed.bytes)));
    }
    let rows = store
        .usage()
        .into_iter()
        .map(|(shelf, usage)| [shelf.to_owned(), count(usage.files, "file"), bytes(usage.bytes)]);
    show(format!("{}\n{}", store.folder.display(), columns(&rows.collect::<Vec<_>>())));
    Ok(())
}
