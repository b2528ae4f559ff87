class CreateInvoices < ActiveRecord::Migration[6.1]
  def change
    create_table :invoices do |t|
      t.text :number, index: { unique: true }
    end
    up_only { execute "SELECT serialgrain.add_gapless('invoices', 'number', 'INV-{#####}')" }
  end
end
