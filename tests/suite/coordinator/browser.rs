//! Headless Chromium, driven through WebDriver.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};

use super::http::Endpoint;
use crate::process::{Running, eventually};
use crate::testing::has_program;

pub struct Browser {
    http: Endpoint,
    session: String,
    driver: Running,
    _home: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Option<Self> {
        has_program("chromedriver").then_some(())?;
        let home = tempfile::tempdir().unwrap();
        let log = home.path().join("log");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", home.path()).env("HOME", home.path());
        let driver = Running::start(command.stdout(File::create(&log).unwrap()).process_group(0));
        let port: u16 = eventually("the driver's port", || {
            let log = fs::read_to_string(&log).unwrap();
            log.split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });
        let http = Endpoint(([127, 0, 0, 1], port).into());
        let mut browser = Self { http, session: String::new(), driver, _home: home };
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--remote-debugging-pipe",
            // It is to reach nothing but the test's own server.
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--disable-background-networking",
            "--disable-component-update",
        ];
        args.extend(geteuid().is_root().then_some("--no-sandbox"));
        let phone = json!({"deviceMetrics": {"width": 390, "height": 844, "pixelRatio": 1}});
        let options = json!({"args": args, "mobileEmulation": phone});
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}});
        let id = http.post("/session", &wanted).json()["value"]["sessionId"].take();
        browser.session = format!("/session/{}", id.as_str().unwrap());
        Some(browser)
    }

    pub fn open(&self, url: &str) {
        self.http.post(&format!("{}/url", self.session), &json!({"url": url})).json();
    }

    /// What a script returns. There is nothing if the page was just reloading.
    pub fn run(&self, script: &str) -> Option<Value> {
        let route = format!("{}/execute/sync", self.session);
        let response = self.http.post(&route, &json!({"script": script, "args": []}));
        (response.code == 200).then(|| response.json()["value"].take())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.driver), Signal::KILL).ok();
    }
}
