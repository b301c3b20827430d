# The one operation of api.yaml that has changed: the marina no longer sells petrol.
openapi: 3.1.0
info: {title: Marina, version: "2"}
paths:
  /fuel-orders:
    post:
      operationId: order_fuel
      summary: Order fuel to be delivered to a boat.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [boat, fuel, litres]
              properties:
                boat: {type: string, description: The name of the boat.}
                fuel: {type: string, enum: [diesel, biodiesel], description: The kind of fuel.}
                litres: {type: integer, description: The amount in litres.}
      responses:
        "201": {description: The order was taken.}
