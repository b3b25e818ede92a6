# Learn from a table and from the earlier rows that its keys lead to.
lr: 2.0e-3
epochs: null
batch_size: null
data:
  train: data/flights/flights.csv
  id: id
  columns:
    departure: date
    carrier: category
    origin: category
    dest: category
    distance: number
  split:
    time: departure
  related:
    links: {tailnum: planes, origin: airports, dest: airports}
    depth: 2
    tables:
      planes:
        file: data/flights/planes.csv
        key: tailnum
        columns: {year: number, manufacturer: category, engines: number, seats: number}
      airports:
        file: data/flights/airports.csv
        key: faa
        columns: {lat: latitude, lon: longitude, alt: number}
      weather:
        file: data/flights/weather.csv
        time: time_hour
        links: {origin: airports}
        columns: {temp: number, humid: number, wind_speed: number, precip: number, visib: number}
      # A flight's delay counts as known once it has left, and never before it was due.
      departures:
        file: data/flights/departures.csv
        time: left
        links: {tailnum: planes, origin: airports}
        columns: {delay: number, carrier: category}
model:
  name: null
  encoder: mlp
tasks:
  late:
    kind: classify
    target: late
    monitor: log_loss
train:
  head_lr: 3.0e-3
  patience: null
