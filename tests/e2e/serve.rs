//! `serve`: refusals, limits, and changes of model.

use std::{
    io::{Read, Write},
    thread::sleep,
    time::Duration,
};

use rarebag_tests::{Answer, Folder, Payments, Server};
use serde_json::{Value, json};

const ROW: &str = r#"[{"amount": 118, "age": null, "hour": 3, "channel": "web"}]"#;

fn trained() -> Folder {
    Folder::trained(&Payments::default().two_classes(), "--effort quick")
}

fn wait_until(mut done: impl FnMut() -> bool) {
    assert!((0..3000).any(|_| done() || (sleep(Duration::from_millis(20)), false).1));
}

#[test]
fn a_bad_row_is_refused_by_its_field() {
    let folder = trained();
    let server = Server::start(&folder, "");
    let good = serde_json::from_str::<Value>(ROW).unwrap()[0].take();
    for amount in [Some(json!("lots")), Some(json!([1])), None] {
        let mut bad = good.as_object().unwrap().clone();
        bad.remove("amount");
        bad.extend(amount.map(|amount| ("amount".into(), amount)));
        let refusal = server.ask("POST /predict", json!([good, bad])).json(422);
        assert_eq!((&refusal["index"], &refusal["field"]), (&json!(1), &json!("amount")), "{refusal}");
    }
    for (request, body, status) in [
        ("POST /predict", "[3]", 422),
        ("POST /predict", "{}", 400),
        ("POST /predict", "[{", 400),
        ("POST /predict?explain=all", ROW, 400),
        ("GET /predict", "", 405),
        ("GET /", "", 404),
    ] {
        assert!(server.ask(request, body).json(status)["error"].is_string());
    }
    assert_eq!(server.ask("POST /predict", "[]").json(200), json!([]));
    let metrics = server.ask("GET /metrics", "").1;
    assert!(metrics.contains("rarebag_requests_total{status=\"422\"} 4"), "{metrics}");
}

#[test]
fn it_describes_itself_and_gives_the_command_s_reasons() {
    let folder = trained();
    let server = Server::start(&folder, "");
    assert_eq!(server.ask("GET /health", "").json(200)["status"], "ok");
    let schemas = &server.ask("GET /openapi.json", "").json(200)["components"]["schemas"];
    assert_eq!(schemas["Row"]["properties"]["amount"]["type"], json!(["number", "null"]));
    assert_eq!(schemas["Prediction"]["properties"]["prediction"]["enum"], json!(["fraud", "ok"]));

    folder.write("row.csv", "amount,age,hour,channel\n118,,3,web\n");
    let mut written = folder.run("predict model.rbag row.csv --explain 1").csv().json_rows();
    written[0]["reason_1_value"] = "118".into();
    assert_eq!(server.ask("POST /predict?explain=1", ROW).json(200), json!(written));
}

#[test]
fn large_and_slow_requests_are_cut_off() {
    let folder = trained();
    let server = Server::start(&folder, "--max-body 1000 --timeout 0.5");
    let post =
        |rest: &str| server.connect(&format!("POST /predict HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{rest}"));
    let (mut silent, slow) = (post("Content-Le"), post("Content-Length: 100\r\n\r\n["));
    Answer::read(post("Content-Length: 99999999999\r\n\r\n")).json(413);
    Answer::read(post(&format!("Transfer-Encoding: chunked\r\n\r\n400\r\n{}\r\n0\r\n\r\n", " ".repeat(1024))))
        .json(413);
    Answer::read(slow).json(408);
    silent.read_to_end(&mut Vec::new()).expect("the server hangs up");
    server.ask("POST /predict", ROW).json(200);
}

#[test]
fn a_new_model_is_taken_up_and_a_damaged_one_is_not() {
    let folder = trained();
    let server = Server::start(&folder, "--threads 1");
    let ask = || server.ask("POST /predict", ROW).json(200);
    let (first, checksum) = (ask(), server.ask("GET /health", "").json(200)["model"].take());
    folder.write("model.rbag", &folder.read("model.rbag")[..900]);
    wait_until(|| ask() == first && server.ask("GET /metrics", "").1.contains("refused"));
    std::thread::scope(|scope| {
        scope.spawn(|| folder.run("train data.csv --label label --effort quick --seed 1").ok());
        for _ in 0..3 {
            scope.spawn(|| wait_until(|| (0..20).all(|_| ask() != first)));
        }
    });
    assert_eq!(ask()[0]["probability"], {
        folder.write("row.csv", "amount,age,hour,channel\n118,,3,web\n");
        folder.run("predict model.rbag row.csv").csv().numbers("probability")[0]
    });
    assert_ne!(server.ask("GET /health", "").json(200)["model"], checksum);
}

#[test]
fn a_request_in_flight_is_answered_before_it_stops() {
    let folder = trained();
    let server = Server::start(&folder, "");
    let head = format!("Host: test\r\nExpect: 100-continue\r\nContent-Length: {}", ROW.len());
    let mut begun = server.connect(&format!("POST /predict HTTP/1.1\r\n{head}\r\n\r\n"));
    begun.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.terminate();
    sleep(Duration::from_millis(100));
    begun.write_all(ROW.as_bytes()).unwrap();
    Answer::read(begun).json(200);
    assert_eq!(server.wait(), Some(0));
}
