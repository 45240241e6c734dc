#pragma once

#include <backcheck/reports/audit_record.hpp>

#include "archive.hpp"

namespace backcheck::reports {

void fields(Archive& field, Audit& a);

}  // namespace backcheck::reports
