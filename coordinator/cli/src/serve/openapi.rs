//! The server's description, with the served model's own columns.

use serde_json::{Map, Value, json};

use super::predict::MAX_ROWS;
use crate::{
    Model,
    predictions::{ANOMALY, PREDICTION, value_names},
};

pub fn describe(model: &Model) -> Value {
    let of = |name: &str| json!({ "$ref": format!("#/components/schemas/{name}") });
    let content = |schema: Value| json!({ "application/json": { "schema": schema } });
    let refusal = |why: &str| json!({ "description": why, "content": content(of("Refusal")) });
    let page = |what: &str| json!({ "get": { "summary": what, "responses": { "200": { "description": what } } } });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "rarebag", "version": env!("CARGO_PKG_VERSION") },
        "paths": {
            "/predict": { "post": {
                "summary": "Score rows",
                "parameters": [{
                    "name": "explain",
                    "in": "query",
                    "description": "Adds this many of each row's strongest columns, as reason_1 and so on",
                    "schema": { "type": "integer", "minimum": 0 },
                }],
                "requestBody": {
                    "required": true,
                    "content": content(json!({ "type": "array", "items": of("Row"), "maxItems": MAX_ROWS })),
                },
                "responses": {
                    "200": {
                        "description": "One prediction for each row, in order",
                        "content": content(json!({ "type": "array", "items": of("Prediction") })),
                    },
                    "400": refusal("The body is not a JSON array, or the query is unknown"),
                    "408": refusal("The body came too slowly"),
                    "413": refusal("The body has too many bytes or rows"),
                    "422": refusal("A row lacks a field, or has one that cannot be read"),
                },
            } },
            "/health": page("The served model's checksum and threshold"),
            "/metrics": page("Counters in the OpenMetrics text format"),
            "/openapi.json": page("This description"),
        },
        "components": { "schemas": {
            "Row": row(model),
            "Prediction": prediction(model),
            "Refusal": {
                "type": "object",
                "required": ["error"],
                "properties": {
                    "error": { "type": "string" },
                    "index": { "type": "integer", "description": "The row's place in the array, from 0" },
                    "field": { "type": "string" },
                },
            },
        } },
    })
}

fn row(model: &Model) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for column in model.columns() {
        let types = match column.kind {
            "number" => json!(["number", "null"]),
            "date" => json!(["string", "null"]),
            _ => json!(["string", "number", "boolean", "null"]),
        };
        required.push(column.name.clone());
        properties.insert(column.name, json!({ "type": types, "description": column.kind }));
    }
    json!({ "type": "object", "required": required, "properties": properties })
}

fn prediction(model: &Model) -> Value {
    let label = &model.schema().label;
    let classes: Vec<Value> = (0..label.classes.len() as u16).map(|class| label.json(class)).collect();
    let class = match classes.len() {
        0 => None,
        1 => Some((ANOMALY.to_owned(), json!({ "type": "boolean" }))),
        _ => Some((PREDICTION.to_owned(), json!({ "enum": classes }))),
    };
    let numbers = value_names(&model.stored).into_iter().map(|name| (name, json!({ "type": "number" })));
    let properties: Map<_, _> = class.into_iter().chain(numbers).collect();
    json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties })
}
