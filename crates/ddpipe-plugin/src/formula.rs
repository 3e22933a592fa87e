//! Arithmetic over names, as in `"${5 * lambda}"` and a plot's `x = "1/lambda"`.

use std::sync::LazyLock;

use exmex::{BinOp, Express, FlatEx, MakeOperators, Operator};
use regex::Regex;

use crate::value::Table;
use crate::{Error, Result};

const MAX_LENGTH: usize = 1000;
const MAX_DEPTH: usize = 32;
const FUNCTIONS: [(&str, Function); 3] = [("sqrt", f64::sqrt), ("log", f64::ln), ("round", f64::round)];

type Function = fn(f64) -> f64;

/// Numbers and names joined by `+ - * / ^`, brackets, `sqrt`, `log` (natural) and `round`.
#[derive(Clone, Debug)]
pub struct Formula(FlatEx<f64, Operators>);

impl Formula {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::input(format!("a formula has at most {MAX_LENGTH} characters")));
        }
        let parsed = respell(text).and_then(|plain| FlatEx::parse(&plain).map_err(|error| error.to_string()));
        parsed.map(Self).map_err(|why| Error::input(format!("can't read `{text}`: {why}")))
    }

    /// The names that it reads, each once. They may hold dots, as `best.lambda` does.
    pub fn names(&self) -> &[String] {
        self.0.var_names()
    }

    /// Takes a value for each of [`names`](Self::names), and gives NaN for any other number of them.
    pub fn evaluate(&self, values: &[f64]) -> f64 {
        self.0.eval(values).unwrap_or(f64::NAN)
    }

    /// Its value in each row of a table, whose columns are its names.
    pub fn over_rows(&self, table: &Table) -> Result<Vec<f64>> {
        let columns: Vec<_> = self.names().iter().map(|name| table.numbers(name)).collect::<Result<_>>()?;
        let mut values = Vec::new();
        let at = |row: usize| {
            values.clear();
            values.extend(columns.iter().map(|column| column[row]));
            // Adding zero turns −0 into 0, so that the two sort together.
            self.evaluate(&values) + 0.0
        };
        Ok((0..table.rows()).map(at).collect())
    }
}

#[derive(Clone, Debug)]
struct Operators;

impl MakeOperators<f64> for Operators {
    fn make<'a>() -> Vec<Operator<'a, f64>> {
        // None is declared commutative, so exmex keeps the order that was written.
        let binary = |apply, prio| BinOp { apply, prio, is_commutative: false };
        let mut operators = vec![
            Operator::make_bin_unary("+", binary(|a, b| a + b, 0), |a| a),
            Operator::make_bin_unary("-", binary(|a, b| a - b, 0), |a: f64| -a),
            Operator::make_bin("*", binary(|a, b| a * b, 1)),
            Operator::make_bin("/", binary(|a, b| a / b, 1)),
            Operator::make_bin("^", binary(f64::powf, 2)),
        ];
        operators.extend(FUNCTIONS.map(|(name, apply)| Operator::make_unary(name, apply)));
        operators
    }
}

/// Writes names and numbers as exmex needs them, and refuses what it would read differently from
/// a mathematician: `-2^2`, `2^3^2` and `* 2 3`.
fn respell(text: &str) -> Result<String, String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?";
        let name = r"[A-Za-zα-ωΑ-Ω_][A-Za-zα-ωΑ-Ω_0-9.]*";
        Regex::new(&format!(r"({number})|({name})(\s*\()?|\S")).expect("the pattern is valid")
    });
    let mut plain = String::new();
    let mut wants_value = true;
    // Whether a `^` would be ambiguous here, and in each enclosing bracket.
    let (mut ambiguous, mut enclosing) = (false, Vec::new());
    for token in TOKEN.captures_iter(text) {
        let (number, name, call) = (token.get(1), token.get(2), token.get(3));
        let mut spelling = token[0].to_owned();
        match (&token[0], wants_value) {
            (_, true) if number.is_some() => {
                let value = token[0].parse().ok().filter(|value: &f64| value.is_finite());
                spelling = value.ok_or(format!("{spelling} is too large"))?.to_string();
                wants_value = false;
            }
            (name_text, true) if name.is_some() && call.is_none() => {
                spelling = format!("{{{name_text}}}");
                wants_value = false;
            }
            (opening, true) if opening.ends_with('(') => {
                let known = FUNCTIONS.map(|(name, _)| name);
                match name.map(|name| name.as_str()) {
                    Some(name) if !known.contains(&name) => {
                        return Err(Error::unknown("function", name, known).message);
                    }
                    name => spelling = format!("{}(", name.unwrap_or_default()),
                }
                enclosing.push(std::mem::take(&mut ambiguous));
                if enclosing.len() > MAX_DEPTH {
                    return Err(format!("brackets nest at most {MAX_DEPTH} deep"));
                }
            }
            ("+" | "-", true) => ambiguous = true,
            (")", false) => ambiguous = enclosing.pop().ok_or("a `)` has no `(`")?,
            ("^", false) if ambiguous => {
                return Err("add brackets to say what `^` applies to, as in -(a^b) or a^(b^c)".into());
            }
            (operator @ ("+" | "-" | "*" | "/" | "^"), false) => {
                (ambiguous, wants_value) = (operator == "^", true);
            }
            (other, true) => return Err(format!("expected a number or a name, not `{other}`")),
            (other, false) => return Err(format!("expected one of + - * / ^, not `{other}`")),
        }
        plain += &spelling;
    }
    match (wants_value, enclosing.is_empty()) {
        (true, _) => Err("it should end with a number or a name".into()),
        (_, false) => Err("a `(` is never closed".into()),
        _ => Ok(plain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_is_read_as_in_mathematics() {
        for (text, expected) in [
            ("8/2/2", 2.0),
            ("8/2*2", 8.0),
            ("1 - 2 + 3 - 4", -2.0),
            ("1 + 2*3^2", 19.0),
            ("-(2^2)", -4.0),
            ("(-2)^2", 4.0),
            ("1 - 2^2", -3.0),
            ("2^-1 * 3", 1.5),
            ("2^(3^2)", 512.0),
            ("-(1 + 2) * -3", 9.0),
            ("1e-3 + .5E+1", 5.001),
            ("sqrt (9 + 7)^3", 64.0),
            ("round(log(100) / log(10) + 0.4)", 2.0),
            ("sqrt(2*8) - -sqrt(4/1*4)/2", 6.0),
        ] {
            assert_eq!(Formula::parse(text).unwrap().evaluate(&[]), expected, "{text}");
        }
    }

    #[test]
    fn names_are_never_mistaken_for_functions_or_constants() {
        for name in ["best.lambda", "lambda", "e", "PI", "log_rate", "rounds", "log", "λ", "x1e3"] {
            let formula = Formula::parse(&format!("1/{name} + {name}")).unwrap();
            assert_eq!(formula.names(), [name]);
            assert_eq!(formula.evaluate(&[4.0]), 4.25);
        }
    }

    #[test]
    fn ambiguous_or_broken_formulae_are_refused() {
        let deep = format!("{}1{}", "(".repeat(400), ")".repeat(400));
        for text in [
            "-2^2", "2^3^2", "-(a)^2", "2^-a^2", "* 2 3", "2 3", "2a", "a(2)", "sin(1)", "", "1 +", "(1", "1)", "()",
            "{a}", "a, b", "2**3", "1e999", "1 % 2", &deep,
        ] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
