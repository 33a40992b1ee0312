//! A diagram with a column for each service, and rows that link a publisher to its consumers.
//!
//! The overview has a row for each topic. An order's page has one for each event, which makes it a sequence diagram.

use crate::catalog::{self, ServiceEntry};
use askama::Template;

const LABEL_WIDTH: i64 = 250;
const COLUMN_WIDTH: i64 = 108;
const ROW_HEIGHT: i64 = 25;
const CARD_TITLE_HEIGHT: i64 = 34;
const CARD_LINE_HEIGHT: i64 = 17;

#[derive(Template)]
#[template(path = "diagram.html")]
pub struct Diagram {
    title: &'static str,
    width: i64,
    height: i64,
    card_height: i64,
    columns: Vec<Column>,
    rows: Vec<PositionedRow>,
}

/// The heading of a service's column.
#[derive(Default)]
pub struct Card {
    pub state: &'static str,
    /// Labels and values.
    pub figures: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub struct Row {
    pub topic: String,
    pub link: String,
    pub note: String,
    /// Whenever this increases, the browser moves a dot along the row.
    pub event_count: Option<i64>,
    pub is_highlighted: bool,
    /// The index of the row whose event caused this one.
    pub cause_index: Option<usize>,
    /// For dead-letter events, whose topic does not determine the publisher or the consumer.
    pub publisher: Option<String>,
    pub consumer: Option<String>,
}

struct Column {
    name: &'static str,
    x: i64,
    card: Card,
}

struct PositionedRow {
    content: Row,
    y: i64,
    publisher_column: Option<usize>,
    consumer_xs: Vec<i64>,
    is_replicated: bool,
}

impl Diagram {
    pub fn new(
        title: &'static str,
        build_card: impl Fn(&ServiceEntry) -> Card,
        rows: Vec<Row>,
    ) -> Self {
        let columns: Vec<Column> = catalog::list_displayed_services()
            .zip(0..)
            .map(|(service, index)| Column {
                name: &service.name,
                x: LABEL_WIDTH + COLUMN_WIDTH * index + COLUMN_WIDTH / 2,
                card: build_card(service),
            })
            .collect();
        let figure_count = columns.iter().map(|column| column.card.figures.len()).max();
        let card_height = CARD_TITLE_HEIGHT + CARD_LINE_HEIGHT * figure_count.unwrap_or(0) as i64;
        let rows: Vec<PositionedRow> = rows
            .into_iter()
            .zip(1..)
            .map(|(row, number)| position_row(row, card_height + ROW_HEIGHT * number, &columns))
            .collect();
        Self {
            title,
            width: LABEL_WIDTH + COLUMN_WIDTH * columns.len() as i64,
            height: card_height + ROW_HEIGHT * (rows.len() as i64 + 1),
            card_height,
            columns,
            rows,
        }
    }

    fn has_causes(&self) -> bool {
        self.rows
            .iter()
            .any(|row| row.content.cause_index.is_some())
    }

    fn has_replicas(&self) -> bool {
        self.rows.iter().any(|row| row.is_replicated)
    }
}

fn position_row(content: Row, y: i64, columns: &[Column]) -> PositionedRow {
    let publishers = catalog::find_services(&content.topic, |service| &service.announces);
    let publisher = content.publisher.as_deref().or(publishers.first().copied());
    let replicators = catalog::find_services(&content.topic, |service| &service.replicates);
    let mut consumers = catalog::find_services(&content.topic, |service| &service.reacts_to);
    consumers.extend(&replicators);
    consumers.extend(content.consumer.as_deref());
    let consumer_xs = columns
        .iter()
        .filter(|column| consumers.contains(&column.name))
        .map(|column| column.x)
        .collect();
    PositionedRow {
        y,
        publisher_column: columns
            .iter()
            .position(|column| Some(column.name) == publisher),
        consumer_xs,
        is_replicated: !replicators.is_empty(),
        content,
    }
}
