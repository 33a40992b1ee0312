asyncapi: 3.0.0
info:
  title: Quadrille
  version: 0.1.0
  description: The events of a bookshop. Each value is a zero byte, a four-byte big-endian schema id, and JSON.
defaultContentType: application/json
servers:
  demo:
    host: 127.0.0.1:9092
    protocol: kafka
    bindings:
      kafka:
        schemaRegistryUrl: http://127.0.0.1:8081/apis/ccompat/v6
components:
  schemas:
    headers:
      type: object
      properties:
        ce_specversion:
          type: string
          description: 'The version of CloudEvents: 1.0'
        ce_id:
          type: string
          description: The event's id, which is the same in every duplicate
        ce_type:
          type: string
          description: The topic's name
        ce_source:
          type: string
          description: The name of the service that published it
        ce_time:
          type: string
          description: When it happened, in RFC 3339
        content-type:
          type: string
          description: application/json
        ce_correlationid:
          type: string
          description: The key of the request from which it follows
        ce_causationid:
          type: string
          description: The id of the event that caused it, or the key of the request that did
        traceparent:
          type: string
          description: The W3C trace context
channels:
  order-created:
    address: order-created
    messages:
      order-created:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/order-created.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            customer_id: sample-ok
            customer_version: 1
            lines:
            - sku: emma
              quantity: 2
              unit_price:
                amount: 1999
                currency: EUR
            total:
              amount: 3998
              currency: EUR
            expires_at: 2100-01-01T00:00:00Z
  inventory-reserved:
    address: inventory-reserved
    messages:
      inventory-reserved:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/inventory-reserved.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
  inventory-rejected:
    address: inventory-rejected
    messages:
      inventory-rejected:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/inventory-rejected.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            sku: emma
  payment-applied:
    address: payment-applied
    messages:
      payment-applied:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/payment-applied.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            amount:
              amount: 3998
              currency: EUR
  payment-denied:
    address: payment-denied
    messages:
      payment-denied:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/payment-denied.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            customer_id: sample-ok
            customer_version: 1
  order-confirmed:
    address: order-confirmed
    messages:
      order-confirmed:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/order-confirmed.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            customer_id: sample-ok
            customer_version: 1
            total:
              amount: 3998
              currency: EUR
  order-shipped:
    address: order-shipped
    messages:
      order-shipped:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/order-shipped.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            customer_id: sample-ok
            customer_version: 1
            total:
              amount: 3998
              currency: EUR
  shipment-failed:
    address: shipment-failed
    messages:
      shipment-failed:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/shipment-failed.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
  order-cancelled:
    address: order-cancelled
    messages:
      order-cancelled:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/order-cancelled.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            customer_id: sample-ok
            customer_version: 1
            total:
              amount: 3998
              currency: EUR
            reason: out_of_stock
  inventory-released:
    address: inventory-released
    messages:
      inventory-released:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/inventory-released.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
  payment-refunded:
    address: payment-refunded
    messages:
      payment-refunded:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/payment-refunded.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            customer_id: sample-ok
            customer_version: 1
            amount:
              amount: 3998
              currency: EUR
  email-sent:
    address: email-sent
    messages:
      email-sent:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/email-sent.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            kind: confirmed
  email-bounced:
    address: email-bounced
    messages:
      email-bounced:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/email-bounced.json
        bindings:
          kafka:
            key:
              type: string
              description: The field order_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            order_id: 0199a000-0000-7000-8000-000000000001
            kind: confirmed
  email-volume-measured:
    address: email-volume-measured
    messages:
      email-volume-measured:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/email-volume-measured.json
        bindings:
          kafka:
            key:
              type: string
              description: The field kind, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            kind: confirmed
            window_start: 2027-01-01T12:00:00Z
            count: 42
  suspicious-activity-detected:
    address: suspicious-activity-detected
    messages:
      suspicious-activity-detected:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/suspicious-activity-detected.json
        bindings:
          kafka:
            key:
              type: string
              description: The field customer_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            customer_id: sample-ok
            order_ids:
            - 0199a000-0000-7000-8000-000000000001
            - 0199a000-0000-7000-8000-000000000002
            - 0199a000-0000-7000-8000-000000000003
            detected_at: 2027-01-01T12:00:00Z
  customer-updated:
    address: customer-updated
    messages:
      customer-updated:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/customer-updated.json
        bindings:
          kafka:
            key:
              type: string
              description: The field customer_id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            customer_id: sample
            version: 1
            details:
              name: Sample Customer
              email: sample-1@example.com
              address: 1 Sample Street
              payment_method: tok_ok
  product-listed:
    address: product-listed
    messages:
      product-listed:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/product-listed.json
        bindings:
          kafka:
            key:
              type: string
              description: The field sku, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            sku: emma
            version: 1
            title: Emma
            price:
              amount: 1999
              currency: EUR
  inventory-updated:
    address: inventory-updated
    messages:
      inventory-updated:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/inventory-updated.json
        bindings:
          kafka:
            key:
              type: string
              description: The field sku, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            sku: emma
            change: ran_low
            available: 5
            restocked: 100
            version: 96
  message-parked:
    address: message-parked
    messages:
      message-parked:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/message-parked.json
        bindings:
          kafka:
            key:
              type: string
              description: The field id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            id: 0199a000-0000-7000-8000-00000000000a
            attempt: 1
            service: payment
            topic: order-created
            key: 0199a000-0000-7000-8000-000000000001
            cause: missing field `order_id`
            payload: e30=
            resolutions:
              retry: true
              edit: true
              discard: true
              record_outcome: false
  message-repaired:
    address: message-repaired
    messages:
      message-repaired:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/message-repaired.json
        bindings:
          kafka:
            key:
              type: string
              description: The field id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            id: 0199a000-0000-7000-8000-00000000000a
            attempt: 1
            service: payment
            topic: order-created
            key: 0199a000-0000-7000-8000-000000000001
            payload: ''
  message-discarded:
    address: message-discarded
    messages:
      message-discarded:
        headers:
          $ref: '#/components/schemas/headers'
        correlationId:
          location: $message.header#/ce_correlationid
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: ./schemas/message-discarded.json
        bindings:
          kafka:
            key:
              type: string
              description: The field id, in UTF-8
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        examples:
        - payload:
            id: 0199a000-0000-7000-8000-00000000000a
            attempt: 1
            service: payment
            key: 0199a000-0000-7000-8000-000000000001
operations:
  order-placement.send.order-created:
    action: send
    channel:
      $ref: '#/channels/order-created'
  order-placement.send.order-confirmed:
    action: send
    channel:
      $ref: '#/channels/order-confirmed'
  order-placement.send.order-cancelled:
    action: send
    channel:
      $ref: '#/channels/order-cancelled'
  order-placement.send.message-parked:
    action: send
    channel:
      $ref: '#/channels/message-parked'
  order-placement.receive.payment-applied:
    action: receive
    channel:
      $ref: '#/channels/payment-applied'
  order-placement.receive.payment-denied:
    action: receive
    channel:
      $ref: '#/channels/payment-denied'
  order-placement.receive.inventory-reserved:
    action: receive
    channel:
      $ref: '#/channels/inventory-reserved'
  order-placement.receive.inventory-rejected:
    action: receive
    channel:
      $ref: '#/channels/inventory-rejected'
  order-placement.receive.order-shipped:
    action: receive
    channel:
      $ref: '#/channels/order-shipped'
  order-placement.receive.shipment-failed:
    action: receive
    channel:
      $ref: '#/channels/shipment-failed'
  order-placement.receive.customer-updated:
    action: receive
    channel:
      $ref: '#/channels/customer-updated'
  order-placement.receive.product-listed:
    action: receive
    channel:
      $ref: '#/channels/product-listed'
  order-placement.receive.message-repaired:
    action: receive
    channel:
      $ref: '#/channels/message-repaired'
  order-placement.receive.message-discarded:
    action: receive
    channel:
      $ref: '#/channels/message-discarded'
  payment.send.payment-applied:
    action: send
    channel:
      $ref: '#/channels/payment-applied'
  payment.send.payment-denied:
    action: send
    channel:
      $ref: '#/channels/payment-denied'
  payment.send.payment-refunded:
    action: send
    channel:
      $ref: '#/channels/payment-refunded'
  payment.send.message-parked:
    action: send
    channel:
      $ref: '#/channels/message-parked'
  payment.receive.order-created:
    action: receive
    channel:
      $ref: '#/channels/order-created'
  payment.receive.order-cancelled:
    action: receive
    channel:
      $ref: '#/channels/order-cancelled'
  payment.receive.customer-updated:
    action: receive
    channel:
      $ref: '#/channels/customer-updated'
  payment.receive.message-repaired:
    action: receive
    channel:
      $ref: '#/channels/message-repaired'
  payment.receive.message-discarded:
    action: receive
    channel:
      $ref: '#/channels/message-discarded'
  inventory.send.inventory-reserved:
    action: send
    channel:
      $ref: '#/channels/inventory-reserved'
  inventory.send.inventory-rejected:
    action: send
    channel:
      $ref: '#/channels/inventory-rejected'
  inventory.send.inventory-released:
    action: send
    channel:
      $ref: '#/channels/inventory-released'
  inventory.send.inventory-updated:
    action: send
    channel:
      $ref: '#/channels/inventory-updated'
  inventory.send.product-listed:
    action: send
    channel:
      $ref: '#/channels/product-listed'
  inventory.send.message-parked:
    action: send
    channel:
      $ref: '#/channels/message-parked'
  inventory.receive.order-created:
    action: receive
    channel:
      $ref: '#/channels/order-created'
  inventory.receive.order-cancelled:
    action: receive
    channel:
      $ref: '#/channels/order-cancelled'
  inventory.receive.message-repaired:
    action: receive
    channel:
      $ref: '#/channels/message-repaired'
  inventory.receive.message-discarded:
    action: receive
    channel:
      $ref: '#/channels/message-discarded'
  shipping.send.order-shipped:
    action: send
    channel:
      $ref: '#/channels/order-shipped'
  shipping.send.shipment-failed:
    action: send
    channel:
      $ref: '#/channels/shipment-failed'
  shipping.send.message-parked:
    action: send
    channel:
      $ref: '#/channels/message-parked'
  shipping.receive.order-confirmed:
    action: receive
    channel:
      $ref: '#/channels/order-confirmed'
  shipping.receive.customer-updated:
    action: receive
    channel:
      $ref: '#/channels/customer-updated'
  shipping.receive.message-repaired:
    action: receive
    channel:
      $ref: '#/channels/message-repaired'
  shipping.receive.message-discarded:
    action: receive
    channel:
      $ref: '#/channels/message-discarded'
  notification.send.email-sent:
    action: send
    channel:
      $ref: '#/channels/email-sent'
  notification.send.email-bounced:
    action: send
    channel:
      $ref: '#/channels/email-bounced'
  notification.send.message-parked:
    action: send
    channel:
      $ref: '#/channels/message-parked'
  notification.receive.order-confirmed:
    action: receive
    channel:
      $ref: '#/channels/order-confirmed'
  notification.receive.order-cancelled:
    action: receive
    channel:
      $ref: '#/channels/order-cancelled'
  notification.receive.payment-refunded:
    action: receive
    channel:
      $ref: '#/channels/payment-refunded'
  notification.receive.order-shipped:
    action: receive
    channel:
      $ref: '#/channels/order-shipped'
  notification.receive.customer-updated:
    action: receive
    channel:
      $ref: '#/channels/customer-updated'
  notification.receive.message-repaired:
    action: receive
    channel:
      $ref: '#/channels/message-repaired'
  notification.receive.message-discarded:
    action: receive
    channel:
      $ref: '#/channels/message-discarded'
  customer.send.customer-updated:
    action: send
    channel:
      $ref: '#/channels/customer-updated'
  insights.send.email-volume-measured:
    action: send
    channel:
      $ref: '#/channels/email-volume-measured'
  insights.send.suspicious-activity-detected:
    action: send
    channel:
      $ref: '#/channels/suspicious-activity-detected'
  insights.send.message-parked:
    action: send
    channel:
      $ref: '#/channels/message-parked'
  insights.receive.email-sent:
    action: receive
    channel:
      $ref: '#/channels/email-sent'
  insights.receive.payment-denied:
    action: receive
    channel:
      $ref: '#/channels/payment-denied'
  repair.send.message-repaired:
    action: send
    channel:
      $ref: '#/channels/message-repaired'
  repair.send.message-discarded:
    action: send
    channel:
      $ref: '#/channels/message-discarded'
  repair.receive.message-parked:
    action: receive
    channel:
      $ref: '#/channels/message-parked'
  console.receive.order-created:
    action: receive
    channel:
      $ref: '#/channels/order-created'
  console.receive.inventory-reserved:
    action: receive
    channel:
      $ref: '#/channels/inventory-reserved'
  console.receive.inventory-rejected:
    action: receive
    channel:
      $ref: '#/channels/inventory-rejected'
  console.receive.payment-applied:
    action: receive
    channel:
      $ref: '#/channels/payment-applied'
  console.receive.payment-denied:
    action: receive
    channel:
      $ref: '#/channels/payment-denied'
  console.receive.order-confirmed:
    action: receive
    channel:
      $ref: '#/channels/order-confirmed'
  console.receive.order-shipped:
    action: receive
    channel:
      $ref: '#/channels/order-shipped'
  console.receive.shipment-failed:
    action: receive
    channel:
      $ref: '#/channels/shipment-failed'
  console.receive.order-cancelled:
    action: receive
    channel:
      $ref: '#/channels/order-cancelled'
  console.receive.inventory-released:
    action: receive
    channel:
      $ref: '#/channels/inventory-released'
  console.receive.payment-refunded:
    action: receive
    channel:
      $ref: '#/channels/payment-refunded'
  console.receive.email-sent:
    action: receive
    channel:
      $ref: '#/channels/email-sent'
  console.receive.email-bounced:
    action: receive
    channel:
      $ref: '#/channels/email-bounced'
  console.receive.email-volume-measured:
    action: receive
    channel:
      $ref: '#/channels/email-volume-measured'
  console.receive.suspicious-activity-detected:
    action: receive
    channel:
      $ref: '#/channels/suspicious-activity-detected'
  console.receive.inventory-updated:
    action: receive
    channel:
      $ref: '#/channels/inventory-updated'
  console.receive.message-parked:
    action: receive
    channel:
      $ref: '#/channels/message-parked'
  console.receive.message-repaired:
    action: receive
    channel:
      $ref: '#/channels/message-repaired'
  console.receive.message-discarded:
    action: receive
    channel:
      $ref: '#/channels/message-discarded'
