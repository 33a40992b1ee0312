//! Drives Chromium as a user would: with a pointer, a keyboard, and the labels on the page.

use anyhow::{Context, Result, ensure};
use fantoccini::{
    Client, ClientBuilder,
    Locator::{self, Css, XPath},
    actions::{InputSource, MOUSE_BUTTON_LEFT, MouseActions, PointerAction},
    elements::Element,
};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::json;
use std::time::Duration;
use tests::{TestEnvironment, wait_until};

const CHROMEDRIVER_PORT: u16 = 9515;
/// Long enough for the first click's response to change the page, and short enough to be a double click.
const DOUBLE_CLICK_INTERVAL: Duration = Duration::from_millis(300);

pub struct Browser {
    pub client: Client,
    console_url: String,
}

/// Opens `path` in the console and runs `test`. The browser is closed whether or not `test` succeeds.
pub async fn run_in_browser(
    env: &TestEnvironment,
    path: &str,
    test: impl AsyncFnOnce(&Browser) -> Result<()>,
) -> Result<()> {
    let port = CHROMEDRIVER_PORT + env.addresses.offset;
    let _driver = tokio::process::Command::new("chromedriver")
        .args([&format!("--port={port}"), "--silent"])
        .kill_on_drop(true)
        .spawn()
        .context("these tests need chromium and chromedriver: install them")?;
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=1400,1000",
    ];
    if nix::unistd::geteuid().is_root() {
        // Chromium refuses to run as root with its sandbox on.
        flags.push("--no-sandbox");
    }
    let mut builder = ClientBuilder::new(HttpConnector::new());
    let options = ("goog:chromeOptions".into(), json!({ "args": flags }));
    builder.capabilities([options].into_iter().collect());
    let driver_url = format!("http://127.0.0.1:{port}");
    let browser = Browser {
        client: wait_until(async || Ok(builder.connect(&driver_url).await?)).await?,
        console_url: env.addresses.url("console", ""),
    };
    let result = match browser.open_page(path).await {
        Ok(()) => test(&browser).await,
        Err(error) => Err(error),
    };
    browser.client.close().await?;
    result
}

impl Browser {
    pub async fn open_page(&self, path: &str) -> Result<()> {
        Ok(self
            .client
            .goto(&format!("{}{path}", self.console_url))
            .await?)
    }

    pub async fn find_element(&self, selector: &str) -> Result<Element> {
        wait_until(async || {
            self.client
                .find(Css(selector))
                .await
                .context(selector.to_owned())
        })
        .await
    }

    /// The first link or button whose text starts with `label`, in a section or table row that contains `scope`.
    pub async fn find_control(&self, scope: &str, label: &str) -> Result<Element> {
        let path = build_control_path(scope, label);
        wait_until(async || self.client.find(XPath(&path)).await.context(path.clone())).await
    }

    pub async fn click_control(&self, scope: &str, label: &str) -> Result<()> {
        self.click_when_possible(XPath(&build_control_path(scope, label)))
            .await
    }

    pub async fn click_element(&self, selector: &str) -> Result<()> {
        self.click_when_possible(Css(selector)).await
    }

    /// A page that is loading may lack the element, or replace it before the click.
    async fn click_when_possible(&self, locator: Locator<'_>) -> Result<()> {
        let click = async || Ok(self.client.find(locator).await?.click().await?);
        wait_until(click)
            .await
            .with_context(|| format!("cannot click {locator:?}"))
    }

    pub async fn fill_field(&self, selector: &str, text: &str) -> Result<()> {
        let fill = async || {
            let field = self.client.find(Css(selector)).await?;
            field.clear().await?;
            Ok(field.send_keys(text).await?)
        };
        wait_until(fill)
            .await
            .with_context(|| format!("cannot fill {selector}"))
    }

    pub async fn get_value(&self, selector: &str) -> Result<String> {
        let value = self.client.find(Css(selector)).await?.prop("value").await?;
        Ok(value.unwrap_or_default())
    }

    /// Chooses an option of a select that loads a new page, and waits for that page.
    pub async fn choose_option(&self, name: &str, option: &str) -> Result<()> {
        let select = self.find_element(&format!("select[name={name}]")).await?;
        select.select_by_label(option).await?;
        self.wait_for_url(&format!("{name}={option}")).await
    }

    pub async fn wait_for_url(&self, expected: &str) -> Result<()> {
        wait_until(async || {
            let url = self.client.current_url().await?;
            ensure!(url.as_str().contains(expected), "{url} lacks {expected}");
            Ok(())
        })
        .await
    }

    /// The visible text of the first element that matches `selector`.
    pub async fn get_text(&self, selector: &str) -> Result<String> {
        Ok(self.client.find(Css(selector)).await?.text().await?)
    }

    pub async fn wait_for_text(&self, selector: &str, expected: &str) -> Result<()> {
        wait_until(async || {
            let text = self.get_text(selector).await?;
            ensure!(
                text.contains(expected),
                "{selector} lacks {expected:?}: {text:.900}"
            );
            Ok(())
        })
        .await
    }

    pub async fn wait_until_idle(&self) -> Result<()> {
        wait_until(async || {
            let busy_buttons = self.client.find_all(Css("[aria-busy]")).await?;
            ensure!(busy_buttons.is_empty(), "a button is busy");
            Ok(())
        })
        .await
    }

    pub async fn move_pointer_to(&self, element: &Element) -> Result<()> {
        let script = "arguments[0].scrollIntoView({ block: 'nearest' })";
        self.client.execute(script, vec![json!(element)]).await?;
        let movement = PointerAction::MoveToElement {
            element: element.clone(),
            duration: None,
            x: 0.0,
            y: 0.0,
        };
        Ok(self
            .client
            .perform_actions(MouseActions::new("mouse".into()).then(movement))
            .await?)
    }

    /// Clicks whatever is under the pointer.
    pub async fn click_in_place(&self) -> Result<()> {
        Ok(self
            .client
            .perform_actions(add_click(MouseActions::new("mouse".into())))
            .await?)
    }

    /// The second click hits whatever is under the pointer by then.
    pub async fn double_click(&self, element: &Element) -> Result<()> {
        self.move_pointer_to(element).await?;
        let first_click = add_click(MouseActions::new("mouse".into()));
        self.client
            .perform_actions(add_click(first_click.pause(DOUBLE_CLICK_INTERVAL)))
            .await?;
        self.wait_until_idle().await
    }
}

fn build_control_path(scope: &str, label: &str) -> String {
    let container = if scope.is_empty() {
        "main"
    } else {
        "*[self::section[not(.//tr)] or self::tr]"
    };
    let control = "*[self::a or self::button]";
    format!(
        "//{container}[contains(., '{scope}')]//{control}[starts-with(normalize-space(), '{label}')]"
    )
}

fn add_click(actions: MouseActions) -> MouseActions {
    let button = MOUSE_BUTTON_LEFT;
    actions
        .then(PointerAction::Down { button })
        .then(PointerAction::Up { button })
}
