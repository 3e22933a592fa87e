//! What the user sees while work goes on.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use annotate_snippets::Renderer;
use anstream::{AutoStream, ColorChoice};
use indicatif::{HumanBytes, HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::Problem;

static QUIET: AtomicBool = AtomicBool::new(false);
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Quick work shows no progress.
const FIRST_DRAW: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// How long work is watched before its length is judged.
const SAMPLE: Duration = Duration::from_secs(3);
const LONG: Duration = Duration::from_secs(3600);

/// Ends all news of progress.
pub fn quieten() {
    QUIET.store(true, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

/// Prints what the user asked for or mustn't miss, and carries on if nobody is reading.
pub fn show(line: impl Display) {
    BARS.suspend(|| _ = writeln!(stdout(), "{line}"));
}

/// Prints news of progress.
pub fn say(line: impl Display) {
    if !is_quiet() {
        show(line);
    }
}

/// In colour on a terminal, unless `NO_COLOR` is set.
pub fn fail(problem: &Problem) {
    let plain = AutoStream::choice(&stderr()) == ColorChoice::Never;
    let text = problem.render(if plain { Renderer::plain() } else { Renderer::styled() });
    BARS.suspend(|| _ = writeln!(anstream::stderr(), "{text}"));
}

fn complain(line: impl Display) {
    BARS.suspend(|| _ = writeln!(stderr(), "{line}"));
}

pub fn warn(line: impl Display) {
    complain(format!("warning: {line}"));
}

/// "1 point", "2 points".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn bytes(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

pub fn duration(seconds: f64) -> String {
    HumanDuration(Duration::from_secs(seconds.clamp(1.0, 1e12) as u64)).to_string()
}

/// Lines whose cells are aligned in columns.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A bar on a terminal, and otherwise a line now and then.
pub(crate) struct Progress {
    task: String,
    total: u64,
    /// What was done before this run, which says nothing of its speed.
    head_start: u64,
    started: Instant,
    display: Mutex<Shown>,
}

struct Shown {
    bar: Option<ProgressBar>,
    next: Duration,
    judged: bool,
}

impl Progress {
    pub fn new(task: impl Display, head_start: u64, total: u64) -> Self {
        let display = Mutex::new(Shown { bar: None, next: FIRST_DRAW, judged: false });
        Self { task: task.to_string(), total, head_start, started: Instant::now(), display }
    }

    pub fn reach(&self, done: u64) {
        let elapsed = self.started.elapsed();
        let Ok(mut shown) = self.display.try_lock() else { return };
        if elapsed < shown.next || done <= self.head_start {
            return;
        }
        let left = elapsed.as_secs_f64() * self.total.saturating_sub(done) as f64 / (done - self.head_start) as f64;
        if elapsed >= SAMPLE && !std::mem::replace(&mut shown.judged, true) && left > LONG.as_secs_f64() {
            complain(format!("note: at this rate, {} will take about {}", self.task, duration(left)));
        }
        let percent = (100.0 * done as f64 / self.total.max(done) as f64).floor();
        let status = format!("{percent}%, about {} left", duration(left));
        if is_quiet() {
            shown.next = elapsed + SAMPLE;
        } else if stderr().is_terminal() {
            let bar = shown.bar.get_or_insert_with(|| self.bar());
            bar.set_position(done);
            bar.set_message(status);
            shown.next = elapsed + REDRAW;
        } else if elapsed >= SAMPLE {
            complain(format!("{}: {status}", self.task));
            shown.next = elapsed + LOG_INTERVAL.max(elapsed / 20);
        } else {
            shown.next = SAMPLE;
        }
    }

    fn bar(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {msg:30}").expect("the template is valid");
        let bar = BARS.add(ProgressBar::new(self.total));
        bar.with_style(style).with_prefix(self.task.clone()).with_finish(ProgressFinish::AndClear)
    }
}
