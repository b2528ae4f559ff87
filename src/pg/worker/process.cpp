#include <dlfcn.h>

#include "pg/worker/process.h"

extern "C"
{
#include "postmaster/bgworker.h"
}

namespace serialgrain
{

namespace
{

constexpr const char *worker_type = "serialgrain worker";

// The file that was preloaded, which dynamic_library_path need not lead to.
const char *
library_name(std::size_t room)
{
	Dl_info library{};

	if (dladdr(worker_type, &library) == 0)
		return "$libdir/serialgrain";
	if (strlen(library.dli_fname) < room)
		return library.dli_fname;
	return path_is_prefix_of_path(pkglib_path, library.dli_fname) ? "$libdir/serialgrain"
																  : "serialgrain";
}

BackgroundWorker
describe_worker(bool spare)
{
	BackgroundWorker worker{};

	strlcpy(worker.bgw_name, worker_type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, worker_type, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_library_name, library_name(sizeof(worker.bgw_library_name)),
			sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_function_name, "serialgrain_worker_main", sizeof(worker.bgw_function_name));
	worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
	worker.bgw_restart_time = spare ? 0 : BGW_NEVER_RESTART;
	worker.bgw_main_arg = BoolGetDatum(spare);
	return worker;
}

} // namespace

void
register_spare_worker()
{
	BackgroundWorker worker = describe_worker(true);

	RegisterBackgroundWorker(&worker);
}

bool
start_worker_process()
{
	BackgroundWorker worker = describe_worker(false);

	return RegisterDynamicBackgroundWorker(&worker, nullptr);
}

} // namespace serialgrain
