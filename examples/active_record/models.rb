require "active_record"

# The rest comes from PGHOST, PGPORT, PGUSER and PGDATABASE.
ActiveRecord::Base.establish_connection(adapter: "postgresql")

class Ticket < ActiveRecord::Base
  after_create :read_number

  # Active Record 6.1 reads back only the primary key.
  private def read_number
    self.number = self.class.unscoped.where(id: id).pick(:number)
    clear_attribute_changes([:number])
  end
end

class Invoice < ActiveRecord::Base
end

module Serial
  def self.batch(name, count)
    query = ActiveRecord::Base.sanitize_sql(["SELECT serial_next_batch(?, ?)", name, count])
    connection = ActiveRecord::Base.connection
    # The query cache would answer a second draw with the numbers of the first.
    connection.uncached { connection.select_values(query) }
  end
end
