// What gapless numbering must hear of from the server. module.cpp calls these from its hooks.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/nodes.h"
}

namespace serialgrain
{

void gapless_request_memory();
void gapless_attach_memory();

void gapless_before_commit(); // or PREPARE
void gapless_end_transaction();
void gapless_abort_subtransaction(SubTransactionId aborted);

// Around each utility statement. The second is given what the first returned.
int gapless_before_utility(Node *statement);
void gapless_after_utility(NodeTag kind, int mark);

void gapless_before_truncate(Oid relation);
void gapless_new_trigger(Oid trigger);

} // namespace serialgrain
