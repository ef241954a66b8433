//! Drives a page in headless Chromium, over its DevTools pipe.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::Folder;

/// One open page. `CHROMIUM` names the browser, if it is not `chromium`.
pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    /// Every URL that the page has asked for.
    pub requests: Vec<String>,
    /// Every error that its scripts have thrown.
    pub errors: Vec<String>,
}

impl Browser {
    /// Opens a file of `folder`, and waits until it has loaded.
    pub fn open(folder: &Folder, page: &str) -> Self {
        let script = r#"exec "${CHROMIUM:-chromium}" --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
            --disable-background-networking --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
            --remote-debugging-pipe --user-data-dir="$0" 3<&0 4>&1 >/dev/null 2>&1"#;
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(folder.path("browser")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().expect("a shell");
        let replies = BufReader::new(process.stdout.take().expect("a pipe"));
        let mut browser = Self { process, replies, session: None, requests: Vec::new(), errors: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Network", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({ "url": format!("file://{}", folder.path(page).display()) }));
        while browser.evaluate("location.protocol + document.readyState") != "file:complete" {}
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_mut().expect("a pipe"), "{message}\0").expect("Chromium is installed");
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).expect("a reply");
            let mut reply: Value = serde_json::from_slice(bytes.split_last().expect("Chromium runs").1).expect("JSON");
            match reply["method"].as_str() {
                Some("Network.requestWillBeSent") => self.requests.push(reply["params"]["request"]["url"].to_string()),
                Some("Runtime.exceptionThrown") => self.errors.push(reply["params"].to_string()),
                Some(_) => (),
                None => return reply["result"].take(),
            }
        }
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))["result"]["value"]
            .take()
    }

    /// The text of the element with this id.
    pub fn text(&mut self, id: &str) -> String {
        self.evaluate(&format!("document.getElementById('{id}').textContent")).as_str().expect("an element").into()
    }

    /// Presses a key, by its virtual code, on the element with this id.
    pub fn press(&mut self, id: &str, key: &str, code: u8) {
        self.evaluate(&format!("document.getElementById('{id}').focus()"));
        for kind in ["rawKeyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code }));
        }
    }

    /// Shows the page as a window of this width does.
    pub fn resize(&mut self, width: u32) {
        let size = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium exits when its pipe closes, which waiting does.
        let _ = self.process.wait();
    }
}
