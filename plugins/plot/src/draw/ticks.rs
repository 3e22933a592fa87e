//! Chooses round numbers to label an axis with: as many as fit comfortably.

use super::axis::Axis;
use super::text::{self, SMALL};
use crate::keys::Scale;
use crate::wording::{number, power_of_ten, scientific};

/// Lets a tick that rounding put just past an end stay.
const SLACK: f64 = 1e-9;
/// A log axis with fewer decades than this has labels between the powers of ten.
const MANY_DECADES: f64 = 1.7;
const DIGITS: usize = 13;

/// Places are fractions of the axis's length.
#[derive(Debug, Default)]
pub struct Ticks {
    pub major: Vec<(f64, String)>,
    /// Powers of ten without a label.
    pub middle: Vec<f64>,
    pub minor: Vec<f64>,
}

/// An axis's length, and which way it runs.
#[derive(Clone, Copy)]
pub enum Room {
    Across(f64),
    Up(f64),
}

impl Room {
    fn length(self) -> f64 {
        let (Self::Across(length) | Self::Up(length)) = self;
        length
    }

    fn fits(self, major: &[(f64, String)]) -> bool {
        major.windows(2).all(|pair| {
            let needed = match self {
                Self::Across(_) => (text::width(&pair[0].1, SMALL) + text::width(&pair[1].1, SMALL)) / 2.0 + SMALL,
                Self::Up(_) => 1.6 * SMALL,
            };
            (pair[1].0 - pair[0].0) * self.length() >= needed
        })
    }
}

impl Ticks {
    pub fn new(axis: &Axis, room: Room) -> Self {
        match axis.scale {
            Scale::Linear => Self { major: even(axis, [axis.low, axis.high], room), ..Self::default() },
            Scale::Log => logarithmic(axis, room),
        }
    }
}

fn place(axis: &Axis, shown: f64) -> Option<f64> {
    Some(axis.fraction(shown / axis.unit)).filter(|place| (-SLACK..=1.0 + SLACK).contains(place))
}

/// Multiples of 1, 2 or 5 times a power of ten.
fn even(axis: &Axis, ends: [f64; 2], room: Room) -> Vec<(f64, String)> {
    let [low, high] = ends.map(|end| end * axis.unit);
    let spacing = if matches!(room, Room::Across(_)) { 26.0 } else { 18.0 };
    let finest = ((high - low) * (spacing / room.length()).min(0.2)).max(if axis.whole { 1.0 } else { 0.0 });
    let first = finest.log10().floor() as i32;
    let steps =
        (first..first + 3).flat_map(|exponent| [1.0, 2.0, 5.0].map(|factor| (factor * 10f64.powi(exponent), exponent)));
    let largest = low.abs().max(high.abs());
    let ticks = |(step, exponent): (f64, i32)| -> Vec<_> {
        let label = |value: f64| match largest {
            1e-3..1e6 => format!("{value:.*}", (-exponent).max(0) as usize).replace('-', "−"),
            _ => scientific(value, DIGITS),
        };
        let multiples = (low / step).floor() as i64..=(high / step).ceil() as i64;
        multiples.map(|i| i as f64 * step).filter_map(|value| Some((place(axis, value)?, label(value)))).collect()
    };
    steps.filter(|step| step.0 >= finest).map(ticks).find(|major| room.fits(major)).unwrap_or_default()
}

fn logarithmic(axis: &Axis, room: Room) -> Ticks {
    let span = axis.high - axis.low;
    let shift = axis.unit.log10();
    let decades = (axis.low + shift).floor() as i32..=(axis.high + shift).ceil() as i32;
    let multiples = |factors: &[f64]| -> Vec<(f64, f64)> {
        let values = decades.clone().flat_map(|decade| factors.iter().map(move |factor| factor * 10f64.powi(decade)));
        values.filter_map(|value| Some((place(axis, value)?, value))).collect()
    };
    let is_moderate = axis.low + shift > -3.0 && axis.high + shift < 5.0;
    let label = |value: f64| if is_moderate { number(value, DIGITS) } else { scientific(value, DIGITS) };
    let labelled = |factors: &[f64]| {
        multiples(factors).into_iter().map(|(place, value)| (place, label(value))).collect::<Vec<_>>()
    };
    let is_percent = axis.unit != 1.0;
    let powers = |stride: i32| -> Vec<_> {
        let shown = |decade: i32| {
            if is_percent && is_moderate { label(10f64.powi(decade)) } else { power_of_ten(decade) }
        };
        let chosen = decades.clone().filter(|decade| decade % stride == 0);
        chosen.filter_map(|decade| Some((place(axis, 10f64.powi(decade))?, shown(decade)))).collect()
    };

    let is_short = span < MANY_DECADES || powers(1).len() < 2 || is_percent && span < 3.0;
    let between = || {
        let mut choices = vec![labelled(&[1.0, 2.0, 5.0]), labelled(&[1.0, 2.0, 3.0, 4.0, 6.0]), labelled(&[1.0, 3.0])];
        if span < 1.0 {
            choices.insert(1, even(axis, [axis.low, axis.high].map(|end| 10f64.powf(end)), room));
        }
        choices.retain(|major| room.fits(major));
        let enough = choices.iter().position(|major| major.len() >= 4);
        enough.map(|index| choices.swap_remove(index)).or_else(|| choices.into_iter().max_by_key(Vec::len))
    };
    let strided = || [1, 2, 3, 5, 10, 20, 50, 100, 200, 500].into_iter().map(powers).find(|major| room.fits(major));
    let major = is_short.then(between).flatten().or_else(strided).unwrap_or_default();
    let unlabelled = |factors: &[f64], least_room: f64| {
        let mut places: Vec<f64> = multiples(factors).into_iter().map(|tick| tick.0).collect();
        places.retain(|place| {
            room.length() / span >= least_room && major.iter().all(|major| (major.0 - place).abs() > SLACK)
        });
        places
    };
    let minor = unlabelled(&[2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0], 20.0);
    Ticks { middle: unlabelled(&[1.0], 3.0), minor, major }
}

#[cfg(test)]
mod tests {
    use ddpipe_plugin::Random;

    use super::*;
    use crate::chart::AxisKeys;

    fn labels(scale: Scale, percent: bool, values: &[f64]) -> String {
        let axis = Axis::around(&AxisKeys { scale, percent, ..AxisKeys::default() }, values);
        Ticks::new(&axis, Room::Up(150.0)).major.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_short_log_axis_has_labels_between_the_powers() {
        assert_eq!(labels(Scale::Log, true, &[0.059, 0.907]), "5 10 20 50 100");
        assert_eq!(labels(Scale::Log, false, &[0.21, 0.29]), "0.22 0.24 0.26 0.28");
    }

    #[test]
    fn a_long_log_axis_has_powers_of_ten() {
        assert_eq!(labels(Scale::Log, false, &[1e-2, 1e2]), "10⁻² 10⁻¹ 10⁰ 10¹ 10²");
        assert_eq!(labels(Scale::Log, false, &[1e-200, 1e200]).split(' ').nth(1), Some("10⁻¹⁵⁰"));
    }

    #[test]
    fn linear_labels_share_their_decimals() {
        assert_eq!(labels(Scale::Linear, false, &[-0.5, 1.5]), "−0.5 0.0 0.5 1.0 1.5");
        assert_eq!(labels(Scale::Linear, false, &[0.0, 2e-5]), "0 5×10⁻⁶ 10⁻⁵ 1.5×10⁻⁵ 2×10⁻⁵");
    }

    #[test]
    fn any_range_has_at_least_two_different_labels() {
        let random = Random::new(1, "ranges");
        for i in 0..3000 {
            let low = 10f64.powf(40.0 * random.uniform(2 * i) - 20.0);
            let high = low * (1.0 + 10f64.powf(20.0 * random.uniform(2 * i + 1) - 14.0));
            for scale in [Scale::Linear, Scale::Log] {
                let labels = labels(scale, i % 2 == 0, &[low, high]);
                let all: Vec<&str> = labels.split(' ').collect();
                assert!(
                    all.len() >= 2 && all.windows(2).all(|pair| pair[0] != pair[1]),
                    "{scale:?} {low} {high}: {labels}"
                );
            }
        }
    }
}
