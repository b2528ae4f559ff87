class CreateTickets < ActiveRecord::Migration[6.1]
  def change
    enable_extension "serialgrain"
    create_table :tickets do |t|
      t.text :number, null: false, index: { unique: true },
                      default: -> { "serial_next_text('T-{YYYY}-{#####}')" }
      t.text :title, null: false
    end
  end
end
