//! `images train`, `sample` and `score`.

use std::{fs, io::Write, path::Path};

use png::{BitDepth, ColorType};
use rarebag_tests::{Csv, Folder, repository};

const TINY: &str = "--width 2 --batch 8";

fn idx(lengths: &[u32], values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let lengths_bytes = lengths.iter().flat_map(|length| length.to_be_bytes());
    [0, 0, 8, lengths.len() as u8].into_iter().chain(lengths_bytes).chain(values).collect()
}

/// 60 images of 9x8 under MNIST's names. One in six is of the class 7, and the rest of the class 3.
fn with_idx() -> Folder {
    let (folder, mut packed) = (Folder::new(), flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    packed.write_all(&idx(&[60, 8, 9], (0..60 * 72).map(|at| (at * 37 % 251) as u8))).unwrap();
    folder.write("train-images-idx3-ubyte.gz", packed.finish().unwrap());
    folder.write("train-labels-idx1-ubyte.gz", idx(&[60], (0..60).map(|image| if image % 6 == 0 { 7 } else { 3 })));
    folder
}

/// Every pixel is `pixel`. A palette has one entry, which is orange.
fn write_png(folder: &Folder, name: &str, (width, height): (u32, u32), kind: (ColorType, BitDepth), pixel: &[u8]) {
    fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    let mut encoder = png::Encoder::new(fs::File::create(folder.path(name)).unwrap(), width, height);
    encoder.set_color(kind.0);
    encoder.set_depth(kind.1);
    if kind.0 == ColorType::Indexed {
        encoder.set_palette(&[250, 120, 10]);
    }
    encoder.write_header().unwrap().write_image_data(&pixel.repeat((width * height) as usize)).unwrap();
}

/// The width, the height and the bytes.
fn read_png(path: &Path) -> (u32, u32, Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(fs::read(path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    (frame.width, frame.height, pixels)
}

fn count_files(folder: &Folder, name: &str) -> usize {
    fs::read_dir(folder.path(name)).map_or(0, Iterator::count)
}

#[test]
fn a_resumed_run_gives_the_checkpoint_the_grid_and_the_losses_of_a_straight_one() {
    let folder = with_idx();
    let outputs = |name| format!("--out {name}.rgan --grid {name}.png --losses {name}.csv --report {name}.html");
    let start = format!("images train . {TINY} --conditional --pooling --first 48");
    folder.run(&format!("{start} --steps 12 --threads 1 {}", outputs("a"))).ok();
    folder.run(&format!("{start} --steps 5 --checkpoint-every 2 {}", outputs("b"))).ok();
    let summary = folder.run(&format!("images train . --resume --steps 12 --json {}", outputs("b"))).json();
    assert_eq!([&summary["resumed_steps"], &summary["images"], &summary["classes"][1]["images"]], [5, 48, 8]);
    for extension in ["rgan", "png", "csv", "html"] {
        assert!(folder.read(&format!("a.{extension}")) == folder.read(&format!("b.{extension}")), "{extension}");
    }
    let losses = Csv::parse(&String::from_utf8(folder.read("a.csv")).unwrap());
    assert_eq!(losses.numbers("step"), Vec::from_iter((1..=12).map(f64::from)));
    assert!((losses.numbers("discriminator_loss")[0] - 4_f64.ln()).abs() < 0.1, "it starts by guessing");
    assert_eq!(String::from_utf8(folder.read("a.html")).unwrap().matches("class=\"line c").count(), 2);
    assert!(matches!(read_png(&folder.path("a.png")), (101, 91, _)));

    folder.run("images train . --out a.rgan --resume --sigmoid").fails(2, &["--resume", "--pooling"]);
    folder.run("images train . --out a.rgan --resume --steps 3").fails(2, &["--steps", "12"]);
    folder.run("images train . --out a.rgan --resume --first 47").fails(1, &["not the images"]);
}

#[test]
fn a_killed_run_resumes_to_the_steps_that_were_planned() {
    let folder = with_idx();
    let train = format!("images train . {TINY} --steps 150 --checkpoint-every 10 --quiet");
    let mut child = folder.command(&train).spawn().unwrap();
    while !folder.path("images.rgan").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    folder.run("images train . --resume").ok();
    folder.run(&format!("{train} --out straight.rgan")).ok();
    assert!(folder.read("images.rgan") == folder.read("straight.rgan"));
}

#[test]
fn every_switch_changes_the_losses() {
    let folder = with_idx();
    let switches = ["", "--no-batch-norm", "--pooling", "--sigmoid", "--no-input-noise", "--rate 0.1", "--seed 1"];
    let losses =
        |switch| folder.run(&format!("images train . {TINY} --steps 3 --json {switch}")).json()["losses"].to_string();
    assert_eq!(std::collections::BTreeSet::from(switches.map(losses)).len(), switches.len());
}

#[test]
fn a_rare_class_of_mixed_png_files_is_topped_up_in_its_own_colour() {
    let (folder, eight) = (Folder::new(), BitDepth::Eight);
    for image in 0..4 {
        write_png(&folder, &format!("parts/sound/{image}.png"), (12, 10), (ColorType::Grayscale, eight), &[220]);
        let deep = (ColorType::Grayscale, BitDepth::Sixteen);
        write_png(&folder, &format!("parts/sound/old/{image}.PNG"), (200, 31), deep, &[220, 220]);
        let glass = (ColorType::Rgba, eight);
        write_png(&folder, &format!("parts/sound/glass {image}.png"), (5, 5), glass, &[0, 0, 0, 35]);
    }
    write_png(&folder, "parts/rusty/a.png", (12, 10), (ColorType::Rgb, eight), &[250, 120, 10]);
    write_png(&folder, "parts/rusty/b.png", (12, 10), (ColorType::Indexed, eight), &[0]);
    folder.write("parts/README.txt", "not an image");
    folder.run("images train parts --conditional").fails(1, &["parts", "--size"]);
    folder.run("images train parts --size 6 --grid parts/rusty/a.png").fails(2, &["among the images"]);
    folder.run("images train parts --conditional --size 6x5 --width 4 --batch 16 --steps 900").ok();

    let summary = folder.run("images sample images.rgan --top-up --out more --json").json();
    assert_eq!(summary["classes"], serde_json::json!([{"class": "rusty", "real": 2, "generated": 10}]));
    assert_eq!([count_files(&folder, "more"), count_files(&folder, "more/rusty")], [1, 10]);
    folder.run("images sample images.rgan --class sound --count 1 --out one/").ok();
    for (class, colour) in [("more/rusty", [250, 120, 10]), ("one/sound", [220; 3])] {
        let (width, height, pixels) = read_png(&folder.path(&format!("{class}/generated-0000000.png")));
        let gap: u32 = pixels.iter().zip(colour.iter().cycle()).map(|(a, &b)| u32::from(a.abs_diff(b))).sum();
        assert!((width, height) == (6, 5) && gap < 20 * 90, "{class}: {pixels:?}");
    }
    assert_eq!(folder.run("images sample images.rgan --top-up --ratio 1:2 --out half --json").json()["images"], 4);
    folder.run("images sample images.rgan --top-up --ratio 1:9 --out none").fails(1, &["nothing to top up"]);
    folder.run("images sample images.rgan --class bent --out none").fails(2, &["bent", "rusty"]);
    folder.run("images sample images.rgan --out parts").fails(1, &["parts exists"]);
    assert_eq!([count_files(&folder, "none"), count_files(&folder, "parts/rusty")], [0, 2]);
}

#[test]
fn a_score_uses_only_images_that_training_left() {
    let folder = with_idx();
    folder.run(&format!("images train . {TINY} --steps 2 --first 40")).ok();
    let score = folder.run("images score images.rgan . --samples 30 --json").json();
    assert_eq!([&score["validation_images"], &score["test_images"], &score["k_means"]["samples"]], [10, 10, 8]);
    assert!(score["real"]["log_likelihood"].as_f64() > score["generated"]["log_likelihood"].as_f64());
    assert_eq!((&score["classes"][1]["class"], &score["classes"][1]["real"]), (&"7".into(), &(7.0 / 40.0).into()));

    folder.write("other.idx", idx(&[5, 16, 18], (0..5 * 288).map(|at| at as u8)));
    let run = folder.run("images score images.rgan . --test other.idx --samples 30 --no-controls").ok();
    assert!(run.stdout.contains("of 5 test images") && !run.stdout.contains("k-means"), "{}", run.stdout);
    folder.run("images score images.rgan other.idx").fails(1, &["other.idx is not what"]);
    folder.run("images score images.rgan . --test train-images-idx3-ubyte.gz").fails(1, &["holds the training"]);
    folder.run(&format!("images train . {TINY} --steps 2")).ok();
    folder.run("images score images.rgan .").fails(1, &["--test"]);
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let folder = with_idx();
    let packed = folder.read("train-images-idx3-ubyte.gz");
    let files = [
        ("empty", Vec::new(), "not an IDX"),
        ("table.csv", b"a,b\n1,2\n".to_vec(), "not an IDX"),
        ("cut.gz", packed[..packed.len() - 9].to_vec(), "cut short"),
        ("short", idx(&[3, 8, 8], [0; 100]), "does not fit"),
        ("none", idx(&[0, 8, 8], []), "no images"),
        ("labels", idx(&[3], [0; 3]), "--labels"),
        ("wide", idx(&[1, 8, 300], [0; 2400]), "--size"),
        ("huge", idx(&[u32::MAX, 28, 28], []), "4 GiB"),
        ("floats", [&[0, 0, 13, 1][..], &[0; 4]].concat(), "unsigned bytes"),
    ];
    for (name, bytes, advice) in files {
        folder.write(name, bytes);
        folder.run(&format!("images train {name}")).fails(1, &[name, advice]);
    }
    folder.run("images train . --conditional --labels labels").fails(1, &["labels", "60 images"]);
    folder.run("images train . --first 61").fails(1, &["--first", "60"]);
    folder.run("images train . --out train-labels-idx1-ubyte.gz").fails(1, &["also an input"]);
    folder.run("images train . --grid a.png --out a.png").fails(1, &["also an input"]);
    folder.run("images train . --resume").fails(1, &["images.rgan"]);
    for flags in ["--labels labels", "--rate NaN", "--size 3x9", "--batch 1", "--grid a.jpg", "--out -", "--steps 0"] {
        folder.run(&format!("images train . {flags}")).fails(2, &[flags.split(' ').next().unwrap()]);
    }
    write_png(&folder, "loose/a.png", (8, 8), (ColorType::Grayscale, BitDepth::Eight), &[0]);
    folder.run("images train loose --conditional").fails(1, &["loose", "subfolder"]);
    for (name, advice) in [("loose/b.png", "not a sound PNG"), ("loose/c.JPG", "only PNG")] {
        folder.write(name, "text");
        folder.run("images train loose").fails(1, &[name, advice]);
    }
    folder.run("images sample table.csv --out a.png").fails(1, &["table.csv", "not a checkpoint"]);
    assert!(!folder.path("images.rgan").exists() && !folder.path("a.png").exists());
}

#[test]
fn the_stored_checkpoint_draws_the_images_that_it_drew_on_every_vector_path() {
    let (folder, stored) = (Folder::new(), repository().join("tests/fixtures/v1/digits.rgan"));
    let mut bytes = fs::read(&stored).unwrap();
    folder.write("digits.rgan", &bytes);
    for path in ["avx512", "avx2", "portable"] {
        let mut sample = folder.command("images sample digits.rgan --count 20 --out now.png");
        assert!(sample.env("RAREBAG_SIMD", path).output().unwrap().status.success());
        assert_eq!(read_png(&folder.path("now.png")), read_png(&stored.with_extension("png")), "{path}");
    }
    bytes[2000] ^= 1;
    folder.write("digits.rgan", &bytes);
    folder.run("images sample digits.rgan --out now.png").fails(1, &["digits.rgan", "checksum"]);
}
