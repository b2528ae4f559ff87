require_relative "models"

ActiveRecord::MigrationContext.new("migrate", ActiveRecord::SchemaMigration).migrate
