//! Names, formulas and numbers as a figure shows them.

use std::collections::HashSet;
use std::hash::Hash;

use ddpipe_plugin::statistics::rounded;

pub const PLAIN: &str = "0123456789−";
pub const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻";
pub const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₋";

const GREEK_NAMES: &str =
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi psi omega";
const GREEK_LETTERS: &str = "αβγδεζηθκλμνξρστφψω";

/// Swaps each character of `text` that is in `from` for its counterpart in `to`.
pub fn transpose(text: &str, from: &str, to: &str) -> String {
    text.chars().map(|c| from.chars().zip(to.chars()).find(|pair| pair.0 == c).map_or(c, |pair| pair.1)).collect()
}

/// `test_error` as "test error", and `lambda_2` as "λ₂".
pub fn name(column: &str) -> String {
    let mut words: Vec<String> = Vec::new();
    let is_symbol = |word: &str| word.chars().count() == 1;
    for part in column.split('_').filter(|part| !part.is_empty()) {
        let (stem, index) = part.split_at(part.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let greek = GREEK_NAMES.split(' ').zip(GREEK_LETTERS.chars()).find(|pair| pair.0 == stem);
        let stem = greek.map_or_else(|| stem.to_owned(), |pair| pair.1.to_string());
        let lowered = transpose(index, PLAIN, LOWERED);
        match words.last_mut() {
            Some(last) if stem.is_empty() && is_symbol(last) => *last += &lowered,
            Some(_) if part == "over" => words.push("/".to_owned()),
            _ if is_symbol(&stem) => words.push(stem + &lowered),
            _ => words.push(part.to_owned()),
        }
    }
    words.join(" ")
}

/// A formula as an axis or a legend shows it: `1/lambda` as "1/λ", `test_error` as "Test error".
pub fn formula(text: &str) -> String {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    let mut shown = String::new();
    let mut rest = text.trim();
    while let Some(first) = rest.chars().next() {
        let end = if in_word(first) { rest.find(|c| !in_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (token, after) = rest.split_at(end);
        if shown.ends_with('^') && token.bytes().all(|byte| byte.is_ascii_digit()) {
            shown.pop();
            shown += &transpose(token, PLAIN, RAISED);
        } else if first.is_alphabetic() {
            shown += &name(token);
        } else {
            shown += &transpose(token, "*-", "×−");
        }
        rest = after;
    }
    // A symbol such as n, or a function such as log, keeps its case.
    let opening = shown.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(shown.len());
    if opening > 1 && !shown[opening..].starts_with('(') {
        shown[..1].make_ascii_uppercase();
    }
    shown
}

/// One label for an axis that shows all of `formulas`: "Error" for training and test error.
pub fn axis_label(formulas: &[&str]) -> String {
    let formulas = distinct(formulas.iter().copied());
    let shared = |word: &&str| {
        word.len() > 2
            && word.chars().all(char::is_alphabetic)
            && formulas.iter().all(|formula| formula.split('_').any(|other| other == *word))
    };
    let common: Vec<&str> = formulas.iter().take(1).flat_map(|first| first.split('_')).filter(shared).collect();
    match formulas[..] {
        [only] => formula(only),
        _ if !common.is_empty() => formula(&common.join("_")),
        _ => join(formulas.into_iter().map(formula)),
    }
}

pub fn power_of_ten(exponent: i32) -> String {
    format!("10{}", transpose(&exponent.to_string().replace('-', "−"), PLAIN, RAISED))
}

/// `value` to at most `digits` significant digits, as in "2.5×10⁻⁴".
pub fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{value:.*e}", digits - 1);
    let Some((mantissa, exponent)) = text.split_once('e') else {
        return text.replace("inf", "∞");
    };
    let power = power_of_ten(exponent.parse().unwrap_or(0));
    match mantissa.trim_end_matches('0').trim_end_matches('.') {
        "" | "0" | "-0" => "0".to_owned(),
        "1" => power,
        "-1" => format!("−{power}"),
        mantissa => format!("{}×{power}", mantissa.replace('-', "−")),
    }
}

/// `value` to at most `digits` significant digits. Whole numbers under a million are exact.
pub fn number(value: f64, digits: usize) -> String {
    if !(1e-3..1e6).contains(&value.abs()) {
        return scientific(value, digits);
    }
    let shown = if value.fract() == 0.0 { value } else { rounded(value, digits) };
    shown.to_string().replace('-', "−")
}

/// The phrases that aren't empty, with commas between them.
pub fn join(phrases: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let phrases: Vec<_> = phrases.into_iter().collect();
    phrases.iter().map(AsRef::as_ref).filter(|phrase| !phrase.is_empty()).collect::<Vec<_>>().join(", ")
}

/// Each item once, in order of first appearance.
pub fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The letter of the panel at `index`: a to z, then aa, ab and so on.
pub fn letter(index: usize) -> String {
    let last = char::from(b'a' + (index % 26) as u8);
    if index < 26 { last.to_string() } else { format!("{}{last}", letter(index / 26 - 1)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_read_as_in_a_paper() {
        for (typed, shown) in [
            ("1/lambda", "1/λ"),
            ("test_error", "Test error"),
            ("lambda_2 / lambda1", "λ₂ / λ₁"),
            ("risk - sigma^2", "Risk − σ²"),
            ("features_over_samples", "Features / samples"),
            ("log(n)*0.5", "log(n)×0.5"),
            ("n", "n"),
            ("conv1_norm", "Conv1 norm"),
        ] {
            assert_eq!(formula(typed), shown);
        }
    }

    #[test]
    fn an_axis_is_named_for_what_its_formulas_share() {
        assert_eq!(axis_label(&["train_error", "test_error"]), "Error");
        assert_eq!(axis_label(&["bias", "variance"]), "Bias, Variance");
    }

    #[test]
    fn numbers_are_short() {
        let shown = [0.0, -0.0, 0.207179, 1e-5, -2.5e-4, 12345.0, 3e8, f64::INFINITY].map(|value| number(value, 3));
        assert_eq!(shown, ["0", "0", "0.207", "10⁻⁵", "−2.5×10⁻⁴", "12345", "3×10⁸", "∞"]);
    }
}
