//! The HTTP APIs, with valid, invalid and duplicate requests.

use anyhow::Result;
use futures_util::future::try_join_all;
use quadrille::{
    client::{send_checked, send_request},
    runtime::run_command,
    samples,
    topology::{self, Process},
};
use reqwest::Method;
use serde_json::{Value, json};
use tests::TestEnvironment;

/// Returns the ids on one page of `GET /orders`.
async fn list_order_ids(env: &TestEnvironment, query: &str) -> Result<Vec<String>> {
    let page = env
        .client
        .get("order-placement", &format!("/orders?{query}"))
        .await?;
    let orders = page["items"].as_array().unwrap().iter();
    Ok(orders
        .map(|order| order["id"].as_str().unwrap().to_owned())
        .collect())
}

pub async fn twenty_requests_with_one_key_create_one_order(env: &TestEnvironment) -> Result<()> {
    let ports = env.scale_service("order-placement", 2).await?;
    let customer = env.create_customer("tok_ok").await?;
    let build_request = |quantity, port| {
        env.client
            .http
            .post(format!("http://127.0.0.1:{port}/orders"))
            .header("idempotency-key", &customer)
            .json(&samples::build_order(&customer, "emma", quantity))
    };
    let requests = ports
        .iter()
        .cycle()
        .take(20)
        .map(|port| send_checked(build_request(1, *port)));
    let orders = try_join_all(requests).await?;
    assert!(orders.iter().all(|order| order["id"] == orders[0]["id"]));
    assert_eq!(
        list_order_ids(env, &format!("customer_id={customer}"))
            .await?
            .len(),
        1
    );

    assert_eq!(build_request(2, ports[0]).send().await?.status(), 422);
    let (status, order) =
        send_request(build_request(1, ports[0]).header("prefer", "wait=30")).await?;
    assert_eq!(status, 201);
    assert!(
        order["status"] == "confirmed" || order["status"] == "shipped",
        "{order}"
    );
    Ok(())
}

pub async fn a_restock_is_applied_once_per_idempotency_key(env: &TestEnvironment) -> Result<()> {
    let restock = |sku: &str, key| {
        let request = env
            .client
            .request(
                Method::POST,
                "inventory",
                &format!("/products/{sku}/restocks"),
            )
            .header("idempotency-key", key)
            .json(&json!({ "quantity": 10 }));
        send_request(request)
    };
    let book = env.create_book(1).await?;
    let other_book = env.create_book(1).await?;
    let steps = [
        (&book, "a", 11),
        (&book, "a", 11),
        (&book, "b", 21),
        (&other_book, "a", 11),
    ];
    for (sku, key, expected_stock) in steps {
        assert_eq!(restock(sku, key).await?.1["available"], expected_stock);
    }

    // The key of a rejected request is not stored.
    let unlisted = env.generate_id("b");
    assert_eq!(restock(&unlisted, "a").await?.0, 404);
    let path = format!("/products/{unlisted}");
    env.client
        .put("inventory", &path, samples::build_book("Later", 1))
        .await?;
    assert_eq!(restock(&unlisted, "a").await?.1["available"], 10);
    Ok(())
}

/// A request, with the status and the `field` of the expected problem document.
struct InvalidRequest {
    /// The method and the path, such as `POST /orders`.
    target: &'static str,
    body: String,
    status: u16,
    field: Option<&'static str>,
}

impl InvalidRequest {
    fn with_status(status: u16, body: impl ToString) -> Self {
        Self {
            target: "POST /orders",
            body: body.to_string(),
            status,
            field: None,
        }
    }

    fn with_field(field: &'static str, target: &'static str, body: impl ToString) -> Self {
        Self {
            target,
            body: body.to_string(),
            status: 422,
            field: Some(field),
        }
    }

    async fn assert_rejected(&self, env: &TestEnvironment) -> Result<()> {
        let (method, path) = self.target.split_once(' ').unwrap();
        let service = match path.split(['/', '?']).nth(1) {
            Some("customers") => "customer",
            Some("products") => "inventory",
            _ => "order-placement",
        };
        let request = env.client.request(method.parse()?, service, path);
        let response = request.body(self.body.clone()).send().await?;
        let status = response.status();
        assert_eq!(
            response.headers()["content-type"],
            "application/problem+json"
        );
        let problem: Value = response.json().await?;
        let description = format!("{} {:.100}: {problem}", self.target, self.body);
        assert_eq!(status, self.status, "{description}");
        assert_eq!(problem["field"].as_str(), self.field, "{description}");
        Ok(())
    }
}

fn list_invalid_orders(customer: &str) -> Vec<InvalidRequest> {
    let body = |field, body: &str| InvalidRequest::with_field(field, "POST /orders", body);
    let lines = |field, lines: Value| {
        body(
            field,
            &json!({ "customer_id": customer, "lines": lines }).to_string(),
        )
    };
    let line = |sku| json!({ "sku": sku, "quantity": 1 });
    let mut requests = vec![
        InvalidRequest::with_status(400, r#"{"customer_id":"#),
        InvalidRequest::with_status(413, " ".repeat(70_000)),
        body("body", &"[".repeat(10_000)),
        body("customer_id", ""),
        body("customer", r#"{"customer":"x"}"#),
        body("customer_id", r#"{"customer_id":7}"#),
        body(
            "customer_id",
            &samples::build_order("nobody", "emma", 1).to_string(),
        ),
        lines("lines", json!([])),
        lines("lines", json!(vec![line("emma"); 101])),
        lines("lines[0].quantity", json!([{ "sku": "emma" }])),
        lines(
            "lines[0].price",
            json!([{ "sku": "emma", "quantity": 1, "price": 1 }]),
        ),
        lines("lines[1].sku", json!([line("emma"), line("missing")])),
        lines("lines[1].sku", json!([line("emma"), line("dollars")])),
    ];
    for quantity in [json!(0), json!(-1), json!(1.5), json!("2")] {
        requests.push(lines(
            "lines[0].quantity",
            json!([{ "sku": "emma", "quantity": quantity }]),
        ));
    }
    requests
}

fn list_other_invalid_requests() -> Vec<InvalidRequest> {
    let request = InvalidRequest::with_field;
    let customer =
        |email, payment_method| samples::build_customer(email, payment_method).to_string();
    let book = |amount: Value, currency| build_book(amount, currency).to_string();
    vec![
        request("id", "GET /orders/7", String::new()),
        request("status", "GET /orders?status=lost", String::new()),
        request(
            "email",
            "PUT /customers/bad",
            customer("no address", "tok_ok"),
        ),
        request(
            "payment_method",
            "PUT /customers/bad",
            customer("a@example.com", "tok\0"),
        ),
        request(
            "id",
            "PUT /customers/a%20b",
            customer("a@example.com", "tok_ok"),
        ),
        request(
            "price.amount",
            "PUT /products/bad",
            book(19.99.into(), "EUR"),
        ),
        request(
            "price.currency",
            "PUT /products/bad",
            book(1999.into(), "EURO"),
        ),
    ]
}

fn build_book(amount: Value, currency: &str) -> Value {
    json!({ "title": "A", "price": { "amount": amount, "currency": currency } })
}

pub async fn invalid_input_names_its_field_and_stores_nothing(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_ok").await?;
    env.client
        .put(
            "inventory",
            "/products/dollars",
            build_book(5.into(), "USD"),
        )
        .await?;
    let mut requests = list_invalid_orders(&customer);
    requests.extend(list_other_invalid_requests());

    // The valid order shares its batches with the invalid ones.
    let rejections = try_join_all(requests.iter().map(|request| request.assert_rejected(env)));
    let (_, id) = tokio::try_join!(rejections, env.place_confirmed_order(&customer, "emma"))?;
    assert_eq!(
        list_order_ids(env, &format!("customer_id={customer}")).await?,
        [id]
    );
    assert_eq!(
        env.client.get_status("customer", "/customers/bad").await?,
        404
    );
    assert_eq!(
        env.client.get_status("inventory", "/products/bad").await?,
        404
    );
    Ok(())
}

pub async fn hand_typed_input_is_accepted(env: &TestEnvironment) -> Result<()> {
    // A file from a Windows editor, with the content type that `curl -d` sends.
    let body = "\u{feff}{\r\n \"title\": \" Persuasion \",\r\n \
                \"price\": {\"amount\": 700, \"currency\": \"eur\"}\r\n}\r\n";
    let request = env
        .client
        .request(
            Method::PUT,
            "inventory",
            &format!("/products/{}", env.generate_id("b")),
        )
        .header("content-type", "application/x-www-form-urlencoded")
        .body(body);
    let (status, book) = send_request(request).await?;
    assert_eq!(status, 201);
    assert_eq!(book["title"], "Persuasion");
    assert_eq!(book["price"]["currency"], "EUR");

    let id = env.place_order("sample-ok", "emma").await?;
    assert!(
        list_order_ids(env, "customer_id=&status=&cursor=")
            .await?
            .contains(&id)
    );
    Ok(())
}

pub async fn cross_site_requests_are_rejected(env: &TestEnvironment) -> Result<()> {
    let build_request = || env.build_order_request("sample-ok", "emma", 1);
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("origin", "https://example.com"),
        ("origin", "null"),
        ("host", "example.com"),
    ] {
        let response = build_request().header(name, value).send().await?;
        assert_eq!(response.status(), 403, "{name}: {value}");
    }
    let same_origin = build_request()
        .header("host", "localhost:1")
        .header("origin", "http://localhost:1");
    assert_eq!(same_origin.send().await?.status(), 202);
    Ok(())
}

pub async fn orders_are_listed_newest_first_in_pages(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_ok").await?;
    let book = env.create_book(110).await?;
    let mut expected_ids = Vec::new();
    for _ in 0..120 {
        expected_ids.insert(0, env.place_order(&customer, &book).await?);
    }

    let query = format!("customer_id={customer}");
    let first_page = env
        .client
        .get("order-placement", &format!("/orders?{query}"))
        .await?;
    let cursor = first_page["next_cursor"].as_str().unwrap();
    let mut ids = list_order_ids(env, &query).await?;
    ids.extend(list_order_ids(env, &format!("{query}&cursor={cursor}")).await?);
    assert_eq!(ids, expected_ids);

    env.wait_for_quiescence().await?;
    assert_eq!(
        list_order_ids(env, &format!("{query}&status=cancelled"))
            .await?
            .len(),
        10
    );
    assert_eq!(list_order_ids(env, "status=pending").await?.len(), 0);
    Ok(())
}

pub async fn every_api_describes_itself(env: &TestEnvironment) -> Result<()> {
    let request_fields = [
        ("order-placement", "/orders", "post", "lines"),
        ("customer", "/customers/{id}", "put", "email"),
        ("inventory", "/products/{sku}/restocks", "post", "quantity"),
        ("repair", "/parked/{id}/resubmit", "post", "payload"),
    ];
    for (service, path, method, field) in request_fields {
        let document = env.client.get(service, "/openapi.json").await?;
        let content = &document["paths"][path][method]["requestBody"]["content"];
        let schema = &content["application/json"]["schema"];
        assert!(
            schema["properties"][field].is_object(),
            "{service}: {schema}"
        );
    }
    env.place_confirmed_order("sample-ok", "emma").await?;
    assert!(
        env.get_metric("order-placement", "settle_seconds_count")
            .await?
            > 0.0
    );
    Ok(())
}

const TOKEN: &str = "sample:token";

pub async fn a_token_guards_the_apis_and_the_console(env: &TestEnvironment) -> Result<()> {
    for service in ["inventory", "console"] {
        env.reconfigure(service, &[("API_TOKEN", TOKEN)]).await?;
    }
    assert_token_required(env, "inventory", "/products").await?;
    assert_token_required(env, "inventory", "/metrics").await?;
    assert_token_required(env, "console", "/shop").await?;

    // The console sends its own token to the services.
    let request = env.client.request(Method::GET, "console", "/shop");
    let page = request.bearer_auth(TOKEN).send().await?.text().await?;
    assert!(
        page.contains("Middlemarch") || page.contains("Sample Book"),
        "{page}"
    );

    let mut load = env.build_command(&[
        "load",
        "--seconds=1",
        "--rate=5",
        "--customers=1",
        "--products=1",
    ]);
    let error = run_command(&mut load).unwrap_err().to_string();
    assert!(error.contains("token"), "{error}");
    run_command(load.env("API_TOKEN", TOKEN))?;
    Ok(())
}

async fn assert_token_required(
    env: &TestEnvironment,
    service: &'static str,
    path: &str,
) -> Result<()> {
    let build_request = || env.client.request(Method::GET, service, path);
    let unauthorized = [
        build_request(),
        build_request().bearer_auth("sample"),
        build_request().basic_auth(TOKEN, Some("")),
    ];
    for request in unauthorized {
        let response = request.send().await?;
        assert_eq!(response.status(), 401, "{path}");
        assert_eq!(response.headers()["www-authenticate"], "Bearer", "{path}");
    }
    let authorized = [
        build_request()
            .bearer_auth(TOKEN)
            .header("host", "shop.example"),
        build_request().basic_auth("any", Some(TOKEN)),
    ];
    for request in authorized {
        assert_eq!(request.send().await?.status(), 200, "{path}");
    }
    Ok(())
}

pub async fn an_open_port_needs_a_token(env: &TestEnvironment) -> Result<()> {
    for service in topology::list_services() {
        // The port is in use, so a service without the check would also exit, and never listen on all interfaces.
        let port = env.addresses.port(Process::first(service));
        let mut serve = env.build_command(&["serve", service]);
        serve
            .envs(env.addresses.backend_settings(service))
            .env("HOST", "0.0.0.0")
            .env("PORT", port.to_string());
        let error = run_command(&mut serve).unwrap_err().to_string();
        assert!(error.contains("set API_TOKEN"), "{error}");
    }
    Ok(())
}
