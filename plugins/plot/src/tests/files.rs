use super::errors::refuses;
use super::*;

fn figure(more: Value) -> Value {
    keys(&sweep(&[("lambda", &counting(3))], |row| row[0]), "lambda", more)
}

fn files(more: Value) -> Vec<(String, Vec<u8>)> {
    let host = TestHost::default().with::<crate::Nodes>();
    let Figure { files, .. } = host.run("plot", figure(more)).unwrap();
    files.into_iter().map(|(name, file)| (name, file.read::<u8>(&host).unwrap().to_vec())).collect()
}

#[test]
fn every_format_has_the_stated_width() {
    let files = files(json!({ "width": "127 mm", "formats": ["png", "svg", "pdf"], "dpi": 100, "letters": true }));
    assert_eq!(Vec::from_iter(files.iter().map(|file| &file.0)), ["svg", "png", "pdf"]);
    assert!(String::from_utf8_lossy(&files[0].1).contains("width=\"360.00pt\""));
    let png = png::Decoder::new(&files[1].1[..]).read_info().unwrap();
    assert_eq!((png.info().width, png.info().pixel_dims.unwrap().xppu), (500, 3937));
    let pdf = String::from_utf8_lossy(&files[2].1);
    assert!(["/MediaBox [0 0 360 ", "/FontFile2", "Arimo-Bold"].iter().all(|part| pdf.contains(part)));
}

#[test]
fn a_png_shows_its_text() {
    let png = |label: &str| files(json!({ "formats": ["png"], "dpi": 50, "x_label": label })).pop();
    assert!(png("λ") != png("σ") && png("λ") == png("λ"));
}

#[test]
fn what_cannot_be_written_is_refused() {
    refuses(figure(json!({ "width": 89 })), "width", "\"51mm\" to \"1016mm\"");
    refuses(figure(json!({ "width": "NaNmm" })), "width", "2 to 40 inches");
    refuses(figure(json!({ "panel_height": "3 ft" })), "panel_height", "in, mm, cm or pt");
    refuses(figure(json!({ "formats": ["pdf"], "title": "誤差" })), "formats", "has no `誤`");
    refuses(figure(json!({ "formats": ["png"], "width": 40, "dpi": 2400 })), "dpi", "limit");
}
