use ddpipe_plugin::testing::{Point, TestHost};

use super::*;

#[test]
fn the_penalty_has_the_value_of_its_formula() -> Result<()> {
    let mut network = Network::new(&[2], 1);
    network.parameter("weight", [2], Init::Constant(0.0));
    let (strength, parameters) = (0.5, Patterns::default());
    Penalty { strength, parameters }.apply(&mut network, &TestHost::default())?;

    let point = Point::default().with("weight", [3.0, -1.0]);
    let expected = strength * (4f64.ln() + 2f64.ln());
    assert!((point.evaluate(&network.penalties[0])?[0] - expected).abs() < 1e-12);
    Ok(())
}
