class CreateTickets < ActiveRecord::Migration[6.1]
  def change
    enable_extension "serialgrain"
    create_table :tickets do |t|
      t.text :number, null: false, index: { unique: true }
      t.text :title, null: false
    end
    up_only { execute "SELECT serialgrain.add_serial('tickets', 'number', 'T-{#####}')" }
  end
end
