class CreateInvoices < ActiveRecord::Migration[6.1]
  def change
    create_table :invoices do |t|
      t.text :number, index: { unique: true }
      t.date :issued_on, null: false
    end
    up_only { execute <<~SQL }
      SELECT serialgrain.add_gapless('invoices', 'number', 'INV-{YYYY}-{####}',
          date_column => 'issued_on')
    SQL
  end
end
