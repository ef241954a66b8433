//! The transport contract over RabbitMQ.
