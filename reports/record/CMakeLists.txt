backcheck_library(record src/archive.cpp src/audit_json.cpp src/record.cpp)
target_link_libraries(backcheck_record PRIVATE nlohmann_json::nlohmann_json)
