# A model-written API of a marina that does not exist.
openapi: 3.1.0
info: {title: Marina, version: "1"}
paths:
  /berths:
    get:
      operationId: find_berths
      summary: Find free berths for a boat of a given length.
      parameters:
        - {name: length_m, in: query, required: true, description: The boat's length in metres., schema: {type: number}}
        - {name: shore_power, in: query, description: Only berths that have shore power., schema: {type: boolean}}
      responses:
        "200":
          description: The free berths.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    berth: {type: string, description: The name of the berth.}
                    nightly_fee: {type: number, description: The fee for one night.}
  /bookings:
    post:
      operationId: book_berth
      summary: Book a berth for a visiting boat.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [berth, boat, nights]
              properties:
                berth: {type: string, description: The name of the berth.}
                boat: {type: string, description: The name of the boat.}
                nights: {type: integer, description: The number of nights.}
      responses:
        "201": {$ref: "#/components/responses/Booking"}
  /bookings/{reference}:
    parameters:
      - {name: reference, in: path, required: true, description: The booking reference., schema: {type: string}}
    delete:
      operationId: cancel_booking
      summary: Cancel a booking and refund its deposit.
      responses:
        "200": {$ref: "#/components/responses/Booking"}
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
                fuel: {type: string, enum: [diesel, petrol], description: The kind of fuel.}
                litres: {type: integer, description: The amount in litres.}
      responses:
        "201": {$ref: "#/components/responses/Job"}
  /faults:
    post:
      operationId: report_fault
      summary: Report broken equipment to the maintenance crew.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [pontoon, equipment]
              properties:
                pontoon: {type: string, description: The name of the pontoon.}
                equipment: {type: string, enum: [tap, socket, light, cleat], description: What is broken.}
      responses:
        "201": {$ref: "#/components/responses/Job"}
  /tides:
    get:
      operationId: next_high_tide
      summary: Get the time and height of the next high tide at a port.
      parameters:
        - {name: port, in: query, required: true, description: The name of the port., schema: {type: string}}
      responses:
        "200":
          description: The next high tide.
          content:
            application/json:
              schema:
                type: object
                properties:
                  time: {type: string, description: The local time.}
                  height_m: {type: number, description: The height in metres.}
components:
  responses:
    Booking:
      description: The booking.
      content:
        application/json:
          schema:
            type: object
            properties:
              reference: {type: string, description: The booking reference.}
              boat: {type: string, description: The name of the boat.}
    Job:
      description: The job that was opened.
      content:
        application/json:
          schema:
            type: object
            properties:
              job: {type: string, description: The job's number.}
