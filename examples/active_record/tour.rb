require_relative "models"

ticket = Ticket.create!(title: "First")
puts "insert: #{ticket.number}"

rows = %w[A B C].map { |title| { title: title } }
puts "bulk: #{Ticket.insert_all!(rows, returning: :number).rows.join(" ")}"

puts "batch: #{Serial.batch("labels", 3).join(" ")}"

writers = Array.new(4) do
  Thread.new do
    Ticket.connection_pool.with_connection do
      Array.new(25) { Ticket.create!(title: "Concurrent").number }
    end
  end
end
puts "writers: #{writers.flat_map(&:value).uniq.size} different numbers"

invoice = Invoice.create!(issued_on: Date.new(2026, 3, 1))
puts "invoice: #{invoice.reload.number}"
