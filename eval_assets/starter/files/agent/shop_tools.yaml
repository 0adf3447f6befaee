# What a model is told about the methods of Shop in shop_agent.py.
- name: find_order
  description: Get an order's item and status.
  parameters: &order
    type: object
    properties:
      order_id: {type: string, description: "The order's id, such as A1."}
    required: [order_id]
- name: cancel_order
  description: Cancel an order.
  parameters: *order
