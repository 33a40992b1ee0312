//! `/customers`.

use crate::customer::{Customer, Input};
use chassis::{
    Applied, Handle,
    http::{
        ApiRouter, Command, Json, NoBody, Path, Problem, Request, State, StatusCode, WithETag,
        routing::get_with, validate_text,
    },
};
use contracts::{CustomerId, Details};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_NAME_CHARS: usize = 200;
const MAX_EMAIL_CHARS: usize = 254;
const MAX_ADDRESS_CHARS: usize = 1000;
const MAX_PAYMENT_METHOD_CHARS: usize = 200;

type Customers = State<Handle<Customer>>;

#[derive(Deserialize, JsonSchema)]
struct CustomerPath {
    id: CustomerId,
}

#[derive(Serialize, JsonSchema)]
#[schemars(title = "Customer")]
struct CustomerResponse {
    id: CustomerId,
    /// For `If-Match`, and for an order's `customer_version`.
    version: u64,
    #[serde(flatten)]
    details: Details,
}

pub fn build_routes(customers: Handle<Customer>) -> ApiRouter {
    let methods = get_with(get_customer, |operation| {
        operation.summary("Get a customer")
    })
    .put_with(save_customer, |operation| {
        operation
            .summary("Create or replace a customer")
            .response::<200, Json<CustomerResponse>>()
            .response::<201, Json<CustomerResponse>>()
    })
    .delete_with(erase_customer, |operation| {
        operation
            .summary("Erase a customer, here and in every replica")
            .response::<204, ()>()
    });
    ApiRouter::new()
        .api_route("/customers/{id}", methods)
        .with_state(customers)
}

async fn get_customer(
    customers: Customers,
    Path(CustomerPath { id }): Path<CustomerPath>,
) -> Result<WithETag<CustomerResponse>, Problem> {
    let customer = customers.store().get_state(id.as_ref()).await?;
    build_response(id, customer)
}

async fn save_customer(
    customers: Customers,
    Path(CustomerPath { id }): Path<CustomerPath>,
    Command(details, request): Command<Details>,
) -> Result<(StatusCode, WithETag<CustomerResponse>), Problem> {
    if !id.is_addressable() {
        return Err(Problem::invalid("id", "must not be '.' or '..'"));
    }
    let input = Input::Save(id.clone(), validate_details(&details)?);
    let applied = submit_input(&customers, &id, input, &request).await?;
    let status = if applied.is_created {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    Ok((status, build_response(id, applied.state)?))
}

async fn erase_customer(
    customers: Customers,
    Path(CustomerPath { id }): Path<CustomerPath>,
    Command(NoBody {}, request): Command<NoBody>,
) -> Result<StatusCode, Problem> {
    submit_input(&customers, &id, Input::Erase(id.clone()), &request).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn submit_input(
    customers: &Customers,
    id: &CustomerId,
    input: Input,
    request: &Request,
) -> Result<Applied<Customer>, Problem> {
    let input = match request.if_match {
        Some(version) => Input::IfVersion(version, Box::new(input)),
        None => input,
    };
    customers.submit(id.as_ref(), input, request).await
}

fn validate_details(details: &Details) -> Result<Details, Problem> {
    let details = Details {
        name: validate_text("name", &details.name, MAX_NAME_CHARS)?,
        email: validate_text("email", &details.email, MAX_EMAIL_CHARS)?,
        address: validate_text("address", &details.address, MAX_ADDRESS_CHARS)?,
        payment_method: validate_text(
            "payment_method",
            &details.payment_method,
            MAX_PAYMENT_METHOD_CHARS,
        )?,
    };
    // The notification service uses the same parser.
    match details.email.parse::<lettre::Address>() {
        Ok(_) => Ok(details),
        Err(_) => Err(Problem::invalid("email", "is not an email address")),
    }
}

fn build_response(
    id: CustomerId,
    customer: Customer,
) -> Result<WithETag<CustomerResponse>, Problem> {
    let Customer {
        version,
        details: Some(details),
    } = customer
    else {
        return Err(Problem::not_found(format!("there is no customer {id}")));
    };
    Ok(WithETag {
        version,
        body: CustomerResponse {
            id,
            version,
            details,
        },
    })
}
